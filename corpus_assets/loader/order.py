"""A seeded order of a pack's rows, which ranks share out and a trainer can resume.

The row at any place in the order is computed directly, so memory does not follow the number of
rows, and resuming reads nothing that came before.

Where the pack has grown since a state was saved, the epoch that was under way goes on as it began,
and ends with the new rows. Later epochs shuffle all rows together.
"""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from corpus_assets.chance import Keys, draw
from corpus_assets.errors import DataError

STATE_VERSION, GROWN_STATE_VERSION = 1, 2
_ROUNDS = 6
_AT_ONCE = 1 << 16


def shuffled(places: Keys, count: int, seed: int, epoch: int) -> Keys:
    """What lies at these places of one permutation of `range(count)`.

    A Feistel network permutes the numbers up to a power of four. Where it leads out of the range,
    it is followed on until it comes back.
    """
    half = np.uint64(max(1, ((count - 1).bit_length() + 1) // 2))
    low = (np.uint64(1) << half) - np.uint64(1)
    values, outside = places.copy(), np.arange(len(places))
    while len(outside):
        left, right = values[outside] >> half, values[outside] & low
        for turn in range(_ROUNDS):
            left, right = right, left ^ (draw(right, seed, f"order {epoch} {turn}") & low)
        values[outside] = left << half | right
        outside = outside[values[outside] >= count]
    return values


class Epoch(NamedTuple):
    """The one that was under way when the pack last grew. No place before it is asked for."""

    number: int
    start: int  # its first place in the order
    edges: list[int]  # it shuffles the rows up to the first, then those up to the next, and so on

    def grown(self, place: int, count: int) -> "Epoch":
        """For a pack that has grown to `count` rows, when the order had come to `place`."""
        size = self.edges[-1]
        passed = max(place - 1 - self.start, 0) // max(size, 1)
        edges = [size] if passed else self.edges
        return Epoch(self.number + passed, self.start + passed * size, [*edges, count])


class Order:
    """One rank's batches of row numbers, a batch a step: a DataLoader's `batch_sampler`.

    Each epoch has every row once, and runs straight into the next. Every rank takes as many steps,
    so the last rows of the last epoch are left out where they are too few for one.
    """

    def __init__(
        self,
        identity: dict[str, Any],
        count: int,
        *,
        seed: int,
        batch_size: int,
        rank: int,
        world_size: int,
        epochs: int,
        resume: Mapping[str, Any] | None,
        earlier: Mapping[str, int],
    ) -> None:
        """`earlier` has the rows of each pack that this one grew from, by its id."""
        if min(batch_size, world_size, epochs) < 1:
            raise ValueError("batch_size, world_size and epochs must each be 1 or more.")
        if not 0 <= rank < world_size:
            raise ValueError(f"rank must be from 0 to {world_size - 1}, not {rank}.")
        self._identity = {"format_version": STATE_VERSION, **identity, "seed": seed}
        self._count, self._seed, self._epoch = count, seed, Epoch(0, 0, [count])
        self._own = np.arange(rank * batch_size, (rank + 1) * batch_size, dtype=np.uint64)
        self._stride = batch_size * world_size
        self.first_step, self._first_row = 0, 0
        if resume is not None:
            self._require_same(resume, earlier)
            self.first_step, self._first_row = int(resume["step"]), int(resume["rows"])
            rows = earlier.get(resume["pack"], count)
            self._epoch = Epoch(**resume["epoch"]) if "epoch" in resume else Epoch(0, 0, [rows])
            if rows != count:
                self._epoch = self._epoch.grown(self._first_row, count)
        self._total = self._epoch.start + count * (epochs - self._epoch.number)

    def __len__(self) -> int:
        """The steps that are left."""
        return max(0, self._total - self._first_row) // self._stride

    def __iter__(self) -> Iterator[list[int]]:
        at_once = max(1, _AT_ONCE // len(self._own))
        for first in range(0, len(self), at_once):
            steps = np.arange(first, min(first + at_once, len(self)), dtype=np.uint64)
            places = (self._first_row + steps * self._stride)[:, None] + self._own
            passed, rows = np.divmod(places - self._epoch.start, self._count)
            for later in np.unique(passed).tolist():
                for low, high in pairwise([0, *([self._count] if later else self._epoch.edges)]):
                    within = (passed == later) & (rows >= low) & (rows < high)
                    epoch = self._epoch.number + later
                    rows[within] = low + shuffled(rows[within] - low, high - low, self._seed, epoch)
            yield from rows.tolist()

    def state(self, step: int) -> dict[str, Any]:
        """JSON to pass as `resume`, once `step` steps are done since the start of training.

        The trainer counts them, since a DataLoader fetches ahead. The state is the same on every
        rank, and holds for another batch size or number of ranks.
        """
        if not self.first_step <= step <= self.first_step + len(self):
            last = self.first_step + len(self)
            raise ValueError(f"step must be from {self.first_step} to {last}, not {step}.")
        rows = self._first_row + (step - self.first_step) * self._stride
        state = {**self._identity, "step": step, "rows": rows}
        if len(self._epoch.edges) > 1:
            state |= {"format_version": GROWN_STATE_VERSION, "epoch": self._epoch._asdict()}
        return state

    def _require_same(self, state: Mapping[str, Any], earlier: Mapping[str, int]) -> None:
        if not {*self._identity, "step", "rows"} <= set(state):
            raise DataError("resume takes what order.state(step) gave, and this is not that.")
        also: dict[str, list[object]] = {
            "format_version": [GROWN_STATE_VERSION],
            "pack": list(earlier),
        }
        for key, value in self._identity.items():
            if state[key] not in (value, *also.get(key, ())):
                fix = "Open the folder of that id, beside latest" if key == "pack" else "Use that"
                raise DataError(
                    f"This state was saved with {key} {state[key]}, not {value}, so resuming would "
                    f"skip some rows and repeat others. {fix}, or start a new order."
                )
