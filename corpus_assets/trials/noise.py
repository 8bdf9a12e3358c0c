"""Whether a difference between runs is larger than their seeds would make it: Student's t-test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Self

CHANCE = 0.01  # at most, that noise alone passes for a difference
ROUNDING = 1e-9  # of a loss: a trainer without noise still rounds


@dataclass(frozen=True)
class Measure:
    """The mean of some runs' losses, and its standard error."""

    loss: float
    error: float
    runs: int

    @classmethod
    def of(cls, losses: Sequence[float]) -> Self:
        return cls(fmean(losses), stdev(losses) / math.sqrt(len(losses)), len(losses))

    def beats(self, other: "Measure") -> bool:
        return other.loss - self.loss > self.noise(other)

    def noise(self, other: "Measure") -> float:
        """Return the largest difference that seeds explain. Both have as many runs."""
        spread = critical_t(self.runs + other.runs - 2) * math.hypot(self.error, other.error)
        return max(spread, ROUNDING * abs(self.loss))


def critical_t(freedom: int) -> float:
    """Return the t that is exceeded, in either direction, with `CHANCE`. `freedom` is even."""
    low, high = 0.0, 1.0
    for _ in range(60):
        sine, term, total = (low + high) / 2, 1.0, 0.0
        for k in range(1, freedom // 2 + 1):  # for an even number, the distribution is this sum
            total += term
            term *= (1 - sine**2) * (2 * k - 1) / (2 * k)
        low, high = (sine, high) if sine * total < 1 - CHANCE else (low, sine)
    return low * math.sqrt(freedom / (1 - low**2))
