"""The built-in trainer's models, and what they cost. Only `trainer.py` imports torch."""

from typing import NamedTuple

VERSION = 1  # of the trainer: raise it whenever the same pack and seed would give another loss
CORE_FLOPS = 3e10  # a second, as the tiny model reaches on one core


class Size(NamedTuple):
    layers: int
    width: int
    heads: int
    context: int
    learning_rate: float

    @property
    def parameters(self) -> int:
        """Without the embeddings, as published work counts them."""
        return 12 * self.layers * self.width**2

    def flops(self, vocab_size: int, tokens: int) -> float:
        attention = self.layers * self.context * self.width
        return 6.0 * (self.parameters + attention + vocab_size * self.width) * tokens


SIZES = {
    "tiny": Size(2, 64, 2, 128, 6e-3),
    "small": Size(4, 192, 3, 256, 3e-3),
    "base": Size(8, 384, 6, 512, 1.5e-3),
}
