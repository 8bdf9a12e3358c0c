"""What the formats that Hugging Face `datasets` loads have in common."""

from abc import ABC
from typing import Any

from corpus_assets.formats.format import Format, first_split
from corpus_assets.packs.manifest import Manifest


class TableFormat(Format, ABC):
    """One Parquet file a shard."""

    def front_matter(self, manifest: Manifest) -> dict[str, Any]:
        """Without a list of files, `datasets` would take the spans for data too."""
        files = [
            {"split": _hub_name(name), "path": [entry["tokens"] for entry in split.shards]}
            for name, split in manifest.splits.items()
            if split.shards
        ]
        return {"configs": [{"config_name": "default", "data_files": files}]}

    def usage(self, manifest: Manifest) -> str:
        return (
            "import os\n\n"
            "from datasets import load_dataset\n\n"
            f'rows = load_dataset(os.getcwd(), split="{_hub_name(first_split(manifest)[0])}")\n'
            "rows[0]"
        )


def _hub_name(split: str) -> str:
    """`datasets` refuses a hyphen, and keeps "all" for every split at once."""
    return "all_" if split == "all" else split.replace("-", "_")
