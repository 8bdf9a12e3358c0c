"""Seeded samples of documents. Each is drawn by its content, so new data displaces few of them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from corpus_assets.dedup.signatures import SIGNATURES_FILE
from corpus_assets.packs.chance import Keys, draw
from corpus_assets.recipe.sections.limit import Limit
from corpus_assets.schemas.tables import read_table
from corpus_assets.schemas.verdicts import Verdicts
from corpus_assets.store.results import Part, Stats
from corpus_assets.text.buffers import Numbers

_DRAWN = np.dtype([("draw", "<u8"), ("part", "<u4"), ("row", "<u4"), ("amount", "<i8")])

Candidates = tuple[str, Numbers, Keys, Numbers | int]
"""A part's name, and the row, draw and amount of each of its documents that may be taken."""


def _lowest(parts: Iterable[Candidates], wanted: int) -> Stats:
    """Give, by part, the rows with the lowest draws whose amounts add up to `wanted`."""
    names, taken, edge = [], np.empty(0, _DRAWN), np.iinfo(np.uint64).max
    for number, (name, rows, draws, amounts) in enumerate(parts):
        names.append(name)
        more = np.empty(len(rows), _DRAWN)
        more["draw"], more["part"], more["row"], more["amount"] = draws, number, rows, amounts
        taken = np.concatenate([taken, more[draws <= edge]])
        taken = taken[np.argsort(taken["draw"], kind="stable")]
        if (last := int(np.searchsorted(np.cumsum(taken["amount"]), wanted))) < len(taken):
            taken, edge = taken[: last + 1], int(taken["draw"][last])
    found: dict[str, list[int]] = {}
    for number, row in sorted(zip(taken["part"].tolist(), taken["row"].tolist(), strict=True)):
        found.setdefault(names[number], []).append(row)
    return {"rows": found}


def draw_within_limit(signed: list[Part], limit: Limit, seed: int, out: Path) -> Stats:
    def candidates() -> Iterator[Candidates]:
        for part in signed:
            table = read_table(part.folder / SIGNATURES_FILE, ["as_read", "bytes"])
            keys, sizes = (column.to_numpy() for column in table.columns)
            amounts = sizes if limit.unit == "bytes" else 1
            yield part.name, np.arange(len(keys)), draw(keys, seed, "generate"), amounts

    return _lowest(candidates(), limit.amount)


def draw_for_training(dedup: Path, sources: list[str], count: int, seed: int, out: Path) -> Stats:
    """Draw among the kept training documents. A part is named as `source/part`."""
    verdicts = Verdicts(dedup)

    def candidates() -> Iterator[Candidates]:
        for source, name in verdicts.parts:
            if source in sources:
                own = verdicts.of_part(source, name)
                rows = np.flatnonzero(own["split"] == 0)
                yield f"{source}/{name}", rows, draw(own["key"][rows], seed, "distill"), 1

    return _lowest(candidates(), count)
