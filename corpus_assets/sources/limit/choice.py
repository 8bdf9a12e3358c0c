"""Which pieces a `limit` takes, and how much of each.

Each stratum has a seeded order of pieces, and a limit takes the start of it, so a smaller limit is
a subset of a larger one. What a piece holds is mostly unknown until it is read, so pieces are asked
for in rounds. Estimates only size the rounds: they never change what is taken.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import NamedTuple

from corpus_assets.errors import CorpusError
from corpus_assets.packs.chance import name_key
from corpus_assets.recipe.sections.limit import Limit, Unit
from corpus_assets.sources.pieces import Piece

WINDOW = 32  # files drawn from in turn; each costs a look at its head or footer
TYPICAL_ROW_BYTES = 2000
CAUTION = 0.9  # a round aims this far, so that a poor estimate fetches little too much


class Ask(NamedTuple):
    piece: Piece
    enough: int | None  # reading may stop at this amount


class Found(NamedTuple):
    amount: int
    ended: bool  # else the piece holds more


Choosing = Generator[list[Ask], list[Found], list[tuple[Piece, int]]]


class PieceOrder:
    """A stratum's pieces in their seeded order. A remote file is cut once the order reaches it."""

    def __init__(self, listed: Iterable[Piece], seed: int) -> None:
        self._seed = seed
        self._listed = self._shuffled(listed)
        self._cuts: dict[str, list[Piece] | CorpusError] = {}

    def _shuffled(self, pieces: Iterable[Piece]) -> list[Piece]:
        return sorted(pieces, key=lambda piece: name_key(f"{self._seed}:limit:{piece.name}"))

    def _cut(self, piece: Piece, may_fail: Callable[[str], bool]) -> list[Piece]:
        """Once for all shards, whether that works or not."""
        if piece.name not in self._cuts:
            try:
                self._cuts[piece.name] = self._shuffled(piece.cut())
            except CorpusError as error:
                self._cuts[piece.name] = error
        if not isinstance(cuts := self._cuts[piece.name], CorpusError):
            return cuts
        if may_fail(piece.name):
            return []
        raise cuts

    def __iter__(self) -> Iterator[Piece]:
        return self.pieces(lambda name: False)

    def pieces(self, may_fail: Callable[[str], bool]) -> Iterator[Piece]:
        """Yield them, passing over a file that cannot be cut if its name `may_fail`."""
        for start in range(0, len(self._listed), WINDOW):
            files, turn = self._listed[start : start + WINDOW], 0
            while files:
                for file in files:
                    yield from self._cut(file, may_fail)[turn : turn + 1]
                turn += 1
                files = [file for file in files if len(self._cut(file, may_fail)) > turn]


def by_stratum(listed: Iterable[Piece]) -> list[list[Piece]]:
    strata: dict[str, list[Piece]] = defaultdict(list)
    for piece in listed:
        strata[piece.stratum].append(piece)
    return [strata[name] for name in sorted(strata)]


def seeded_orders(listed: Iterable[Piece], seed: int) -> list[PieceOrder]:
    return [PieceOrder(pieces, seed) for pieces in by_stratum(listed)]


def in_turn(orders: Sequence[Iterator[Piece]]) -> Iterator[Piece]:
    """One piece of each stratum, then the next of each."""
    return (piece for turn in itertools.zip_longest(*orders) for piece in turn if piece)


def even_shares(total: int, sizes: Sequence[int | None]) -> list[int]:
    """Equal shares, as far as each size reaches. None stands for a size without a known end."""
    shares = [0] * len(sizes)
    open_ = list(range(len(sizes)))
    while open_:
        each, odd = divmod(total, len(open_))
        for rank, index in enumerate(open_):
            shares[index] = each + (rank < odd)
        short = [(i, size) for i in open_ if (size := sizes[i]) is not None and size < shares[i]]
        if not short:
            break
        for index, size in short:
            shares[index] = size
            total -= size
            open_.remove(index)
    return shares


class _Stratum:
    def __init__(self, order: Iterator[Piece], unit: Unit) -> None:
        self._order, self._unit = order, unit
        self._next: Piece | None = None  # out of the order, and not yet asked for
        self.read: list[tuple[Piece, Found]] = []
        self.size: int | None = None  # known once every piece was read to its end

    def asks(self, share: int) -> list[Ask]:
        have = sum(found.amount for _, found in self.read)
        if have >= share:
            return []
        if self.read and not self.read[-1][1].ended:  # its share has grown
            self._next, found = self.read.pop()
            have -= found.amount
        seen = sum(piece.size for piece, _ in self.read)
        rate = have / seen if have and seen else None
        need, planned = share - have, 0.0
        asks: list[Ask] = []
        while planned < need * (1 if self._is_exact(asks) else CAUTION):
            if (piece := self._next or next(self._order, None)) is None:
                if not asks:
                    self.size = have
                break
            self._next = piece
            expected = self._expected(piece, rate)
            if piece.is_long and (expected is None or planned + expected > need * 1.25):
                if asks:  # how much of it is needed depends on what those hold
                    break
                self._next = None
                return [Ask(piece, need)]
            self._next = None
            asks.append(Ask(piece, None))
            planned += need if expected is None else expected
        return asks

    def _is_exact(self, asks: list[Ask]) -> bool:
        return self._unit == "docs" and bool(asks) and asks[-1].piece.count is not None

    def _expected(self, piece: Piece, rate: float | None) -> float | None:
        if self._unit == "docs" and piece.count is not None:
            return piece.count
        if rate is not None:
            return piece.size * rate
        return piece.size if self._unit == "bytes" and not piece.is_long else None

    def taken(self, share: int) -> Iterator[tuple[Piece, int]]:
        for piece, found in self.read:
            if share <= 0:
                return
            yield piece, min(found.amount, share)
            share -= found.amount


def choose(orders: Sequence[Iterator[Piece]], limit: Limit) -> Choosing:
    """Asks for pieces until the limit is met, and returns how much to take of each."""
    strata = [_Stratum(order, limit.unit) for order in orders]
    while True:
        sizes = [stratum.size for stratum in strata]
        shares = list(zip(strata, even_shares(limit.amount, sizes), strict=True))
        asked = [(stratum, ask) for stratum, share in shares for ask in stratum.asks(share)]
        if asked:
            answers = yield [ask for _, ask in asked]
            for (stratum, ask), found in zip(asked, answers, strict=True):
                stratum.read.append((ask.piece, found))
        elif sizes == [stratum.size for stratum in strata]:
            return [taken for stratum, share in shares for taken in stratum.taken(share)]


def expect(
    orders: Sequence[Iterator[Piece]], limit: Limit, known: Callable[[Piece], int | None]
) -> list[tuple[Piece, float]]:
    """What `choose` would take, as shares of pieces. What is not `known` is guessed from sizes."""

    def amount(piece: Piece) -> int:
        if limit.unit == "bytes":
            return known(piece) or piece.size
        return piece.count or known(piece) or piece.size // TYPICAL_ROW_BYTES + 1

    choosing = choose(orders, limit)
    try:
        asks = next(choosing)
        while True:
            asks = choosing.send([Found(amount(piece), True) for piece, _ in asks])
    except StopIteration as end:
        return [(piece, taken / max(amount(piece), 1)) for piece, taken in end.value]
