"""`text`: the documents that a pack of ids would hold, in the same order, as Parquet of text.

Row i of a shard is span i, and the spans count the tokens that the budget counted.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.errors import DataError
from corpus_assets.formats.columns import as_table, rows_of
from corpus_assets.formats.files import write_tables
from corpus_assets.formats.tables import RowsFormat
from corpus_assets.packs.manifest import Entry
from corpus_assets.packs.pack import Pack
from corpus_assets.schemas.shards import NewShard
from corpus_assets.text.buffers import Flags
from corpus_assets.wording import REBASE


class TextFormat(RowsFormat):
    def write(self, shard: NewShard, folder: Path) -> Entry:
        entry = {"tokens": f"{shard.stem}.parquet"}
        write_tables((_table(texts, shard) for texts in shard.texts()), folder / entry["tokens"])
        return entry

    def keep_rows(self, shard: Path, stays: Flags, target: Path) -> None:
        with pq.ParquetFile(shard) as file:
            groups = range(file.num_row_groups)
            ends = np.cumsum([file.metadata.row_group(n).num_rows for n in groups])
            own = zip(groups, np.split(stays, ends), strict=False)
            write_tables((file.read_row_group(n).filter(f) for n, f in own if f.any()), target)

    def join(self, pack: Pack, split: str) -> list[Entry]:
        """Refuse new shards that `datasets` could not load together with the old ones."""
        first, last = (pq.read_schema(s.path) for s in (pack.shards()[0], pack.shards(split)[-1]))
        if set(first) != set(last):
            names = ", ".join(sorted({field.name for field in set(first) ^ set(last)}))
            raise DataError(
                f"Nothing was appended, since these columns are new, or have another type than in "
                f"the pack's old shards: {names}. You must {REBASE}",
                "append",
            )
        return super().join(pack, split)

    def format_version(self, pack: Pack) -> int:
        return 4 if any(name in pack.manifest.columns for name in ("messages", "prompt")) else 1


def _table(texts: pa.Table, shard: NewShard) -> pa.Table:
    if not shard.columns:
        return texts.select([name for name in texts.column_names if name != "given"])
    table = as_table(list(rows_of(texts, shard.fields, shard.columns)), shard.columns)
    has_meta = "meta" in shard.columns or "prompt" in shard.columns
    return table if has_meta else table.append_column("meta", texts["meta"])
