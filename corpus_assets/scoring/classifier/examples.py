"""A classifier's examples: a seeded sample of the windows of kept training documents."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from corpus_assets.packs.chance import draw, fraction, scramble
from corpus_assets.schemas.documents import DOCUMENTS_FILE, TEXT
from corpus_assets.schemas.tables import read_table, write_table
from corpus_assets.schemas.verdicts import Verdicts
from corpus_assets.scoring.classifier.windows import cut_windows
from corpus_assets.store.results import Part, Stats

EXAMPLES_FILE = "examples.parquet"

_SCHEMA = pa.schema(
    [
        ("source", TEXT),
        ("document", pa.uint64()),  # a draw that the windows of one document share
        ("window", pa.int64()),
        ("text", TEXT),
    ]
)


def draw_examples(
    pools: Mapping[str, list[Part]], dedup: Path, rates: Mapping[str, float], seed: int, out: Path
) -> Stats:
    """`rates` gives the share of each source's windows to take."""
    verdicts = Verdicts(dedup)
    tables = [_SCHEMA.empty_table()]
    for source, rate in rates.items():
        for part in pools[source]:
            rows = verdicts.of_part(source, part.name)
            is_train = rows["split"] == 0
            if not is_train.any():
                continue
            windows = cut_windows(read_table(part.folder / DOCUMENTS_FILE, ["text"])["text"])
            documents = draw(rows["key"][windows.rows], seed, "scorer")
            keys = documents ^ scramble(windows.numbers.astype(np.uint64))
            taken = is_train[windows.rows] & (fraction(keys, seed, "examples") < rate)
            texts = windows.texts.filter(pa.array(taken))
            names = pa.repeat(pa.scalar(source, TEXT), len(texts))
            tables.append(
                pa.table([names, documents[taken], windows.numbers[taken], texts], schema=_SCHEMA)
            )
    examples = pa.concat_tables(tables)
    write_table(examples, out / EXAMPLES_FILE)
    return {"examples": len(examples)}


def read_examples(folders: list[Path]) -> pa.Table:
    """In an order that does not depend on how they were divided among the folders."""
    examples = pa.concat_tables(read_table(folder / EXAMPLES_FILE) for folder in folders)
    return examples.sort_by([(name, "ascending") for name in ("document", "window", "source")])
