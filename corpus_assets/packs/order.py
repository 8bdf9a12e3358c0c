"""A seeded order of a pack's rows, which ranks share out and a trainer can resume.

The row at any place in the order is computed directly, so memory does not follow the number of
rows, and resuming reads nothing that came before.

Where the pack has grown since a state was saved, the epoch that was under way goes on as it began,
and ends with the new rows. Later epochs shuffle all rows together.

A pack at a URL is shuffled in blocks of a few shards, so that a small cache holds what is being
read. The shards are shuffled, and then the rows of each block. The blocks depend on the pack alone,
so the order is the same for any cache.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from .arrays import Counts
from .callers import called_by, dealt_among
from .chance import Keys
from .errors import DataError
from .shuffling import Blocks, Feed, shuffled

STATE_VERSION, GROWN_STATE_VERSION, BLOCKS_STATE_VERSION = 1, 2, 3
_AT_ONCE = 1 << 16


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

    Each pass over it gives the next `epochs` epochs, which run straight into each other. After a
    resume, the passes that were finished are empty, so the trainer's loop stays as it was.

    Every rank takes as many steps. The last rows of a pass are left out where they are too few for
    a step, unless `short_steps` lets the ranks share them in smaller batches.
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
        starts: Sequence[int] = (),
        feed: Feed | None = None,
        short_steps: bool = False,
    ) -> None:
        """`earlier` has the rows of each pack that this one grew from, by its id.

        `starts` has the first row of each shard, and the end. A `feed` fetches shards.
        """
        if min(batch_size, world_size, epochs) < 1:
            raise ValueError("batch_size, world_size and epochs must each be 1 or more.")
        if not 0 <= rank < world_size:
            raise ValueError(f"rank must be from 0 to {world_size - 1}, not {rank}.")
        self._identity = {"format_version": STATE_VERSION, **identity, "seed": seed}
        self._count, self._seed, self._epoch = count, seed, Epoch(0, 0, [count])
        self._batch_size, self._rank, self._ranks = batch_size, rank, world_size
        self._epochs, self._short_steps = epochs, short_steps
        self._pass = self._begun = 0  # the pass that comes next, and the last one that gave a batch
        self.first_step, self._first_row = 0, 0
        if resume is not None:
            self._require_same(resume, earlier)
            self.first_step, self._first_row = int(resume["step"]), int(resume["rows"])
            rows = earlier.get(resume["pack"], count)
            self._epoch = Epoch(**resume["epoch"]) if "epoch" in resume else Epoch(0, 0, [rows])
            if rows != count:
                self._epoch = self._epoch.grown(self._first_row, count)
        self._starts, self._feed = np.array(starts), feed
        self._in_blocks = bool(feed if resume is None else resume.get("blocks"))
        if feed:
            feed.require_room(self._in_blocks)

    @property
    def sampler(self) -> Self:
        """Where accelerate and Lightning look for `set_epoch`."""
        return self

    def set_epoch(self, epoch: int) -> None:
        """Choose the pass that comes next, counted from 0 at the start of training."""
        if self._first_row and called_by("lightning", "pytorch_lightning"):
            raise DataError(
                "Lightning takes the length of a resumed order for that of every epoch, and would "
                "skip rows. Give it rows.loader(...), whose state it keeps in its checkpoints."
            )
        # accelerate counts from 0 in each run, and does not count a pass that is empty.
        self._pass = max(epoch, self._pass) if called_by("accelerate") else epoch

    def __len__(self) -> int:
        """The steps that are left in the next pass."""
        return len(self._served()) * self._steps(self.places(self._pass))

    def __iter__(self) -> Iterator[list[int]]:
        ranks, number = np.array(self._served()), self._pass
        places = self.places(number)
        steps, at_once = self._steps(places), max(1, _AT_ONCE // self._batch_size)
        due = places.start
        for first in range(0, steps, at_once):
            edges = self._edges(places, np.arange(first, min(first + at_once, steps) + 1))
            starts, stops = (
                (edges[:-1, None] + np.diff(edges)[:, None] * each // self._ranks).ravel()
                for each in (ranks, ranks + 1)
            )
            wanted = np.minimum(starts[:, None] + np.arange(self._batch_size), stops[:, None] - 1)
            batches = self._rows_at(wanted.astype(np.uint64)).tolist()
            for batch, start, stop in zip(batches, starts.tolist(), stops.tolist(), strict=True):
                # A loop may stop early. One that takes the first batch alone only had a look.
                if first or start > starts[len(ranks) - 1] or steps == 1:
                    self._begun, self._pass = number, number + 1
                if self._feed and self._in_blocks and stop > due:
                    due = self._fetch_ahead(self._feed, stop - 1, places.stop)
                yield batch[: stop - start]
        if not steps:
            self._pass = number + 1

    def state(self, step: int) -> dict[str, Any]:
        """JSON to pass as `resume`, once `step` steps are done since the start of training.

        The trainer counts them, since a DataLoader fetches ahead. The state is the same on every
        rank, and holds for another batch size or number of ranks.
        """
        if step < self.first_step:
            raise ValueError(f"step must be {self.first_step} or more, not {step}.")
        passed = max(self._first_row - 1 - self._epoch.start, 0) // max(self._count, 1)
        number, steps = (self._epoch.number + passed) // self._epochs, step - self.first_step
        if (beyond := steps - self._steps(self.places(number))) > 0:
            if not self.whole_pass:
                raise ValueError(f"This split has too few rows for a step, so none is {step}.")
            passes, before = divmod(beyond - 1, self.whole_pass)
            number, steps = number + 1 + passes, before + 1
        if number + (steps == self._steps(self.places(number))) < self._begun:
            raise ValueError(
                f"Step {step} lies in pass {number}, and pass {self._begun} has begun. Count the "
                "steps through all passes, and take each pass whole. Or use rows.loader(...), "
                "which keeps its own place."
            )
        return self.state_within(number, steps, step)

    def state_within(self, number: int, steps: int, step: int) -> dict[str, Any]:
        """Give the state after so many `steps` of what this order has of one pass."""
        rows = int(self._edges(self.places(number), np.array([steps]))[0])
        state = {**self._identity, "step": step, "rows": rows}
        if len(self._epoch.edges) > 1:
            state |= {"format_version": GROWN_STATE_VERSION, "epoch": self._epoch._asdict()}
        if self._in_blocks:
            state |= {"format_version": BLOCKS_STATE_VERSION, "blocks": True}
        return state

    def places(self, number: int) -> range:
        """Give the places in the order that are left of one pass."""
        start, stop = (
            self._epoch.start + self._count * (each * self._epochs - self._epoch.number)
            for each in (number, number + 1)
        )
        return range(max(start, self._first_row), stop)

    @property
    def whole_pass(self) -> int:
        """The steps of a pass that is begun at its start."""
        return self._steps(range(self._count * self._epochs))

    def _steps(self, places: range) -> int:
        steps, rest = divmod(len(places), self._batch_size * self._ranks)
        can_share = rest >= self._ranks or (rest and steps and self._batch_size > 1)
        return steps + bool(self._short_steps and can_share)

    def _edges(self, places: range, steps: Counts) -> Counts:
        """Give the place at which each of these steps of a pass begins."""
        stride = self._batch_size * self._ranks
        edges = places.start + np.minimum(steps * stride, len(places))
        last = self._steps(places) - 1
        if last > 0 and len(places) - last * stride < self._ranks:
            edges[steps == last] -= self._ranks  # so that every rank has a row in the last step
        return edges

    def _rows_at(self, places: Keys) -> Keys:
        passed, rows = np.divmod(places - self._epoch.start, self._count)
        for later in np.unique(passed).tolist():
            for low, high in self._segments(later):
                within = (passed == later) & (rows >= low) & (rows < high)
                if not self._in_blocks:
                    epoch = self._epoch.number + later
                    rows[within] = low + shuffled(rows[within] - low, high - low, self._seed, epoch)
                elif within.any():
                    rows[within] = self._blocks(later, low, high).rows_at(rows[within] - low)
        return rows

    def _segments(self, later: int) -> Iterator[tuple[int, int]]:
        """Give the stretches of rows that an epoch shuffles, one after the other."""
        return pairwise([0, *([self._count] if later else self._epoch.edges)])

    def _blocks(self, later: int, low: int, high: int) -> Blocks:
        return Blocks(self._starts, low, high, self._seed, self._epoch.number + later)

    def _block_at(self, place: int) -> tuple[list[int], range]:
        """Give the shards that are read at a place, and the places over which they are."""
        later, row = divmod(place - self._epoch.start, self._count)
        low, high = next(each for each in self._segments(later) if row < each[1])
        shards, rows = self._blocks(later, low, high).around(row - low)
        return shards, range(place - row + low + rows.start, place - row + low + rows.stop)

    def _fetch_ahead(self, feed: Feed, place: int, end: int) -> int:
        """Ask for the block at a place, and from its middle for the next. Say when to ask again."""
        shards, places = self._block_at(place)
        feed.fetch(shards)
        if place < (middle := places[len(places) // 2]):
            return middle
        if places.stop < end and feed.holds_two_blocks:
            feed.fetch(self._block_at(places.stop)[0])
        return places.stop

    def _served(self) -> range:
        """Give the ranks whose batches the caller gets: all, where it deals them out itself."""
        if (processes := dealt_among()) == 1:
            return range(self._rank, self._rank + 1)
        if self._ranks not in (1, processes):
            raise ValueError(
                f"accelerate deals these batches out to {processes} processes, and world_size is "
                f"{self._ranks}. Leave rank and world_size out."
            )
        self._ranks = processes
        return range(processes)

    def _require_same(self, state: Mapping[str, Any], earlier: Mapping[str, int]) -> None:
        if not {*self._identity, "step", "rows"} <= set(state):
            raise DataError("resume takes what order.state(step) gave, and this is not that.")
        also: dict[str, list[object]] = {
            "format_version": [GROWN_STATE_VERSION, BLOCKS_STATE_VERSION],
            "pack": list(earlier),
        }
        for key, value in self._identity.items():
            if state[key] not in (value, *also.get(key, ())):
                fix = "Open the folder of that id, beside latest" if key == "pack" else "Use that"
                raise DataError(
                    f"This state was saved with {key} {state[key]}, not {value}, so resuming would "
                    f"skip some rows and repeat others. {fix}, or start a new order."
                )
