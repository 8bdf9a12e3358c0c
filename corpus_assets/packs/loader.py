"""`rows.loader`: an order and a torch DataLoader as one, which keeps its own place.

It is no DataLoader itself, so accelerate and Lightning neither divide it again nor replace its
sampler. Both save and restore whatever has `state_dict` and `load_state_dict`.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

from .order import Order


class Loader:
    """Each pass is the next epoch, unless it was a look at one batch. After a resume, the epochs
    that were finished are empty."""

    def __init__(
        self,
        examples: Any,
        order: Callable[..., Order],
        rank: int | None,
        world_size: int | None,
        options: Mapping[str, Any],
    ) -> None:
        if (rank is None) != (world_size is None):
            raise ValueError("Give both rank and world_size, or neither.")
        if taken := options.keys() & {"shuffle", "sampler", "batch_sampler", "drop_last"}:
            raise ValueError(f"This loader shuffles and batches by itself. Remove {min(taken)}.")
        self.dataset, self._order, self._options = examples, order, options
        self._ranks, self._epoch = (rank, world_size), 0
        self._resume: Mapping[str, Any] | None = None
        self._done: tuple[int, int, int] | None = None  # the epoch, its steps, and all steps
        self._made: dict[object, Any] = {}

    @property
    def _batches(self) -> Any:
        """Made anew where the ranks change, since a script may ask before they are set up."""
        from torch import distributed
        from torch.utils.data import DataLoader

        ranks = self._ranks
        if ranks[0] is None:
            is_many = distributed.is_available() and distributed.is_initialized()
            ranks = (distributed.get_rank(), distributed.get_world_size()) if is_many else (0, 1)
        if ranks not in self._made:
            order = self._order(rank=ranks[0], world_size=ranks[1], resume=self._resume)
            self._made[ranks] = DataLoader(self.dataset, batch_sampler=order, **self._options)
        return self._made[ranks]

    @property
    def sampler(self) -> Self:
        """Where Lightning looks for `set_epoch`."""
        return self

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch that comes next, counted from 0 at the start of training."""
        self._epoch = epoch

    def __len__(self) -> int:
        """The steps of a whole epoch."""
        return int(self._batches.batch_sampler.whole_pass)

    def __iter__(self) -> Iterator[Any]:
        batches, epoch = self._batches, self._epoch
        order: Order = batches.batch_sampler
        order.set_epoch(epoch)
        steps, before = len(order), self._done[2] if self._done else order.first_step
        self._epoch += not steps
        for step, batch in enumerate(batches if steps else (), 1):
            self._done, self._epoch = (epoch, step, before + step), epoch + (step > 1 or steps == 1)
            yield batch

    def state_dict(self) -> dict[str, Any]:
        """Give JSON of the place after the last batch that was handed out, alike on every rank."""
        order: Order = self._batches.batch_sampler
        return order.state_within(*self._done) if self._done else order.state(order.first_step)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a state of this pack, or of one that it was appended to."""
        self._order(rank=0, world_size=1, resume=state)  # which refuses another pack's
        self._resume, self._done, self._epoch = state, None, 0
        self._made.clear()
