"""A result of `dedup` for documents that do not exist, since planning reads no text."""

from pathlib import Path

import numpy as np

from corpus_assets.schemas.verdicts import CONTENT, CONTENTS_FILE, IDENTITIES_FILE, write_verdicts


def write_dedup(folder: Path, verdicts: np.ndarray, splits: list[str], parts: list) -> None:
    write_verdicts(folder, verdicts, splits, parts)
    contents = np.ones(len(verdicts), CONTENT)
    contents["hash"] = verdicts["key"]
    np.save(folder / CONTENTS_FILE, contents)
    np.save(folder / IDENTITIES_FILE, np.stack([verdicts["key"]] * 2))
