"""What a person should hear before the work starts."""

import logging
import sys
from collections.abc import Iterable

from corpus_assets.pipeline.asset import Asset
from corpus_assets.pipeline.libraries import library_versions

KERNELS = "corpus_assets.text.kernel"

log = logging.getLogger(__name__)


def notice_of_upgrade(before: dict[str, str]) -> str | None:
    changes = [
        f"{name} {before[name]} is now {now}"
        for name, now in library_versions().items()
        if before.get(name, now) != now
    ]
    if not changes:
        return None
    return (
        f"Since the last build, {' and '.join(changes)}. Stored results are reused, so the pack "
        "may differ from what a first build would give now. `corpus build --force` redoes them."
    )


def announce(assets: Iterable[Asset]) -> None:
    """`assets` are those that may have work to do."""
    for notice in dict.fromkeys(filter(None, (asset.notice_of_work() for asset in assets))):
        log.info("%s", notice)


def has_kernels() -> bool:
    """Only a recipe whose steps have kernels has imported them before its work starts."""
    return KERNELS in sys.modules


def notice_of_compiling() -> str | None:
    if has_kernels() and sys.modules[KERNELS].is_first_run():
        return "First run: compiling the kernels takes about 10 s. They are cached after that."
    return None
