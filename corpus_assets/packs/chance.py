"""Chance as a hash of the seed and the thing, never a running generator.

So a draw does not depend on order or on workers, and new data moves nothing old.
"""

import numpy as np
import numpy.typing as npt
import xxhash

Keys = npt.NDArray[np.uint64]


def name_key(name: str) -> int:
    return xxhash.xxh3_64_intdigest(name.encode("utf-8", "surrogatepass"))


def scramble(keys: Keys) -> Keys:
    """SplitMix64's finalizer: one-to-one, and every input bit reaches every output bit."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def draw(keys: Keys, seed: int, purpose: str) -> Keys:
    """A uniform 64-bit number for each key. Draws for different purposes are independent."""
    return scramble(keys ^ np.uint64(name_key(f"{seed}:{purpose}")))


def fraction(keys: Keys, seed: int, purpose: str) -> npt.NDArray[np.float64]:
    """`draw`, as a number in [0, 1)."""
    return (draw(keys, seed, purpose) >> np.uint64(11)).astype(np.float64) / 2.0**53
