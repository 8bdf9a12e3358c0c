"""`text`: the documents that a pack of ids would hold, in the same order, as Parquet of text.

Row i of a shard is span i, and the spans count the tokens that the budget counted.
"""

from pathlib import Path

from corpus_assets.formats.files import write_tables
from corpus_assets.formats.tables import TableFormat
from corpus_assets.packs.manifest import Entry
from corpus_assets.schemas.shards import NewShard


class TextFormat(TableFormat):
    pairs = True

    def write(self, shard: NewShard, folder: Path) -> Entry:
        entry = {"tokens": f"{shard.stem}.parquet"}
        write_tables(shard.texts(), folder / entry["tokens"])
        return entry
