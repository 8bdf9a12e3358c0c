"""Trains a tiny transformer on a pack, on the CPU, and prints how it does on each source.

pip install ./reader torch
corpus build
python examples/train_tiny.py data/packs/demo/main
"""

import argparse
import math

import torch
from torch import nn
from torch.utils.data import DataLoader

from corpus_packs import open_pack

WIDTH, HEADS, BATCH_SIZE, VALIDATION_BATCHES = 64, 4, 4, 4


class Tiny(nn.Module):
    def __init__(self, vocab_size: int, seq_len: int) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(vocab_size, WIDTH), nn.Embedding(seq_len, WIDTH)
        self.block = nn.TransformerEncoderLayer(
            WIDTH, HEADS, 4 * WIDTH, dropout=0.0, batch_first=True, norm_first=True
        )
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, vocab_size))

    def forward(
        self, input_ids: torch.Tensor, labels: torch.Tensor, position_ids: torch.Tensor
    ) -> torch.Tensor:
        """The loss. A token sees only the earlier tokens of its own document."""
        places = torch.arange(input_ids.shape[1])
        distance = places[:, None] - places
        hidden = (distance < 0) | (distance > position_ids[:, :, None])
        states = self.tokens(input_ids) + self.positions(position_ids)
        logits = self.head(self.block(states, hidden.repeat_interleave(HEADS, 0)))
        return nn.functional.cross_entropy(logits[:, :-1].flatten(0, 1), labels[:, 1:].flatten())


@torch.no_grad()
def validate(model: Tiny, step: int, folder: str, sources: list[str]) -> None:
    """A loss is for each token, so only bits per byte compare across tokenizers."""
    for source in [*sources, None]:
        rows = open_pack(folder, "val", source)
        if len(rows):
            order = list(rows.order(batch_size=min(BATCH_SIZE, len(rows))))[:VALIDATION_BATCHES]
            losses = [model(**batch) for batch in DataLoader(rows.examples(), batch_sampler=order)]
            loss = sum(losses) / len(losses)
            split = rows.manifest["splits"]["val"]
            held = split["sources"][source] if source else split
            bits = loss / math.log(2) * held["tokens"] / held["bytes"]
            figures = f"val loss {loss:.3f}  bits per byte {bits:.3f}"
            print(f"step {step:4}  {source or 'all':<12} {figures}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pack", help="a pack with rows and a val split")
    parser.add_argument("--steps", type=int, default=200)
    arguments = parser.parse_args()

    torch.manual_seed(0)
    rows = open_pack(arguments.pack)
    manifest = rows.manifest
    model = Tiny(manifest["tokenizer"]["vocab_size"], manifest["seq_len"])
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)
    # rows.folder is this very pack, even if a build moves `latest` meanwhile.
    held_out = str(rows.folder), list(manifest["splits"]["val"]["sources"])

    validate(model, 0, *held_out)
    order = rows.order(batch_size=BATCH_SIZE, epochs=arguments.steps * BATCH_SIZE // len(rows) + 1)
    batches = DataLoader(rows.examples(), batch_sampler=order)
    for step, batch in zip(range(1, arguments.steps + 1), batches, strict=False):
        optimizer.zero_grad()
        model(**batch).backward()
        optimizer.step()
        if step % 100 == 0 or step == arguments.steps:
            validate(model, step, *held_out)


if __name__ == "__main__":
    main()
