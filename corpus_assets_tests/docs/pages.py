import re

from corpus_assets_tests.workshop import CHECKOUT


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (CHECKOUT / "docs" / page).read_text())
