"""Follows docs/tutorial.md as it is printed, from the step after the installation."""

import re
import shlex
import subprocess
import sys

from corpus_assets_tests.workshop import CHECKOUT

# What the installation would put on the path.
COMMANDS = f"""
python() {{ {shlex.quote(sys.executable)} "$@"; }}
corpus() {{ python -m corpus_assets "$@"; }}
"""


def test_the_tutorial_leads_from_text_files_to_a_model_that_learns(shop):
    page = (CHECKOUT / "docs/tutorial.md").read_text("utf-8")
    folder = shop.root / "tutorial"
    folder.mkdir()
    printed = ""
    for language, text in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page[page.index("## 1.") :]):
        if language == "yaml":
            (folder / "recipe.yaml").write_text(text)
        else:
            shell = ["bash", "-ec", COMMANDS + text]
            command = {"sh": shell, "python": [sys.executable, "-c", text]}[language]
            printed += subprocess.check_output(command, cwd=folder, text=True)

    assert re.search(r"while_again\.txt.*\n.*duplicate\.exact.*\n?.*while\.txt", printed)
    assert (folder / "data/reports/recipe.html").is_file()
    main, tiny = map(float, re.search(r"notes +100% +(\S+) ± \S+ +(\S+)", printed).groups())
    assert main < tiny < 4 and "Trained 4 runs" in printed
    assert "torch.Size([4, 128])" in printed
