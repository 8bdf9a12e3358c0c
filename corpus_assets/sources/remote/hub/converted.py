"""The Parquet copy that the Hub makes of a dataset, on the revision `refs/convert/parquet`.

It has no card, so its folders say what it holds: `CONFIG/SPLIT/0000.parquet`. A split of over
10,000 files lies in `SPLIT-part0` and on, and one that was cut short in `partial-SPLIT`.
"""

import re
from collections.abc import Iterable

REVISION = "refs/convert/parquet"

_FILE = re.compile(r"(?P<config>[^/]+)/(?P<split>(partial-)?[\w.]+)(-part\d+)?/\d{4,}\.parquet")
# Copies that were made before mid-2023 have the split in each file's name.
_OLDER_FILE = re.compile(r"(?P<config>[^/]+)/[^/]+?-(?P<split>[\w.]+)(-\d+-of-\d+)?\.parquet")


def converted_configs(paths: Iterable[str], is_sure: bool) -> dict[str, dict[str, list[str]]]:
    """Each config's splits with their files; nothing where the layout is another."""
    configs: dict[str, dict[str, list[str]]] = {}
    for path in sorted(path for path in paths if path.endswith(".parquet")):
        if not (found := _FILE.fullmatch(path) or (is_sure and _OLDER_FILE.fullmatch(path))):
            return {}
        configs.setdefault(found["config"], {}).setdefault(found["split"], []).append(path)
    return configs
