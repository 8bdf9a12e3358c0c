"""Fills a split to its size, a whole group at a time."""

import numpy as np
import numpy.typing as npt

from corpus_assets.chance import Keys
from corpus_assets.text.buffers import Flags, Numbers
from corpus_assets.text.kernel import kernel


@kernel
def fill(
    order: Numbers,
    units: Keys,
    owners: npt.NDArray[np.int32],
    amounts: npt.NDArray[np.uint32],
    is_free: Flags,
    room: Numbers,
    lacking: Numbers,
) -> Flags:
    """Which documents are taken. In `order`, those with the same unit lie together.

    A unit is taken if it is free, gives something that is `lacking`, and fits the `room` of each
    source that owns some of it. `lacking` has a number for each source, or one for them all.
    """
    taken = np.zeros(len(units), np.bool_)
    first = 0
    while first < len(order):
        stop, helps, fits = first, False, True
        while stop < len(order) and units[order[stop]] == units[order[first]]:
            document = order[stop]
            owner, amount = owners[document], amounts[document]
            room[owner] -= amount
            helps |= amount > 0 and lacking[owner % len(lacking)] > 0
            fits &= is_free[document] and (amount == 0 or room[owner] >= 0)
            stop += 1
        for document in order[first:stop]:
            if helps and fits:
                taken[document] = True
                lacking[owners[document] % len(lacking)] -= amounts[document]
            else:
                room[owners[document]] += amounts[document]
        first = stop
    return taken
