"""`gc --answers`: frees the cached answers that no recipe's last build rests on."""

from collections import defaultdict

import numpy as np

from corpus_assets.asking.cache import remove_where
from corpus_assets.errors import DataError
from corpus_assets.pipeline.last_build import LastBuild
from corpus_assets.schemas.answers import ANSWERS_FILE
from corpus_assets.schemas.tables import read_table
from corpus_assets.store.data_folder import DataFolder
from corpus_assets.store.results import require_sound


def collect_answers(data: DataFolder, dry_run: bool) -> tuple[int, int]:
    """Return how many were freed, and their bytes. Call `collect` first: it checks the records."""
    if not data.names("answers"):
        return 0, 0
    with data.lock():
        if data.is_used_elsewhere():
            return 0, 0
        needed = {key for recipe in data.recipes() for key in LastBuild(data, recipe).needed()}
        found = defaultdict(list)
        for key in sorted(key for key in needed if key.startswith("answers/")):
            if (result := data.store.find(key)) is None:
                raise DataError(
                    "A build has not finished asking, or its results are gone, so the answers that "
                    "it needs are unknown, and none was freed. Build each recipe first."
                )
            require_sound(result)
            keys = read_table(result.folder / ANSWERS_FILE, ["key"])["key"].drop_null()
            found[result.stats["cache"]].append(np.array(keys.to_pylist(), "S32"))
        used = {folder: np.unique(np.concatenate(each)) for folder, each in found.items()}

        def goes(folder: str, key: str) -> bool:
            keys = used.get(folder, np.empty(0, "S32"))
            at = keys.searchsorted(key.encode())
            return bool(at == len(keys) or keys[at] != key.encode())

        return remove_where(data, goes, dry_run)
