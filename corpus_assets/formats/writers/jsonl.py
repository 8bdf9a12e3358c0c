"""`jsonl`: the rows of `text` as JSON Lines. Line i of a shard is span i."""

from itertools import compress
from pathlib import Path
from typing import Any

from corpus_assets.formats.columns import as_line, features, rows_of
from corpus_assets.formats.tables import RowsFormat
from corpus_assets.packs.manifest import Entry, Manifest
from corpus_assets.schemas.shards import NewShard
from corpus_assets.text.buffers import Flags


class JsonlFormat(RowsFormat):
    states_types = True

    def write(self, shard: NewShard, folder: Path) -> Entry:
        entry = {"tokens": f"{shard.stem}.jsonl"}
        with (folder / entry["tokens"]).open("wb") as file:
            for texts in shard.texts():
                rows = rows_of(texts, shard.fields, shard.columns)
                file.writelines(as_line(row) + b"\n" for row in rows)
        return entry

    def keep_rows(self, shard: Path, stays: Flags, target: Path) -> None:
        with shard.open("rb") as lines, target.open("wb") as file:
            file.writelines(compress(lines, stays))

    def front_matter(self, manifest: Manifest) -> dict[str, Any]:
        """State the types, which `datasets` would otherwise guess from the first few MB."""
        stated = {"features": features(manifest.columns)}
        return super().front_matter(manifest) | {"dataset_info": stated}
