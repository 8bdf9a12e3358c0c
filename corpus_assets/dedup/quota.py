"""Fills a split to its size, a whole group at a time."""

import numpy as np
import numpy.typing as npt

from corpus_assets.packs.chance import Keys
from corpus_assets.text.buffers import Flags, Numbers
from corpus_assets.text.kernel import kernel


@kernel
def fill(
    units: Keys,
    owners: npt.NDArray[np.int32],
    amounts: npt.NDArray[np.uint32],
    is_free: Flags,
    room: Numbers,
    lacking: Numbers,
) -> Flags:
    """Which documents are taken. Those with the same unit lie together.

    A unit is taken if it is free, gives something that is `lacking`, and fits the `room` of each
    source that owns some of it. `lacking` has a number for each source, or one for them all.
    """
    taken = np.zeros(len(units), np.bool_)
    first = 0
    while first < len(units):
        stop, helps, fits = first, False, True
        while stop < len(units) and units[stop] == units[first]:
            owner, amount = owners[stop], amounts[stop]
            room[owner] -= amount
            helps |= amount > 0 and lacking[owner % len(lacking)] > 0
            fits &= is_free[stop] and (amount == 0 or room[owner] >= 0)
            stop += 1
        for document in range(first, stop):
            if helps and fits:
                taken[document] = True
                lacking[owners[document] % len(lacking)] -= amounts[document]
            else:
                room[owners[document]] += amounts[document]
        first = stop
    return taken
