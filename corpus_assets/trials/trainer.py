"""The built-in trainer: a small transformer, trained once through a pack and scored on its `val`.

It reads the pack with `open_pack`, as any trainer would. Rows are joined without their padding and
cut to the model's own context, so packs with other rows give the same steps of the same size.
"""

import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from corpus_assets.packs.arrays import NO_LOSS, Counts
from corpus_assets.packs.rows import PackRows, open_pack
from corpus_assets.store.results import Stats
from corpus_assets.trials.sizes import Size

STEPS = 1500  # a longer run takes larger batches, up to MOST_BATCH
FEWEST_BATCH, MOST_BATCH = 512, 1 << 17  # in tokens
LOGITS_AT_ONCE = {"cpu": 1 << 23, "cuda": 1 << 28}
CHECKPOINTS = (0.1, 0.2, 0.4, 0.6, 0.8, 1.0)  # of the steps
CURVE_SHARE = 0.01  # of the trained tokens: how many are scored at a checkpoint


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.heads, width = size.heads, size.width
        self.attend, self.merge = (nn.Linear(width, n * width, bias=False) for n in (3, 1))
        self.widen = nn.Linear(width, 4 * width, bias=False)
        self.narrow = nn.Linear(4 * width, width, bias=False)

    def forward(self, states: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
        def rotated(values: torch.Tensor) -> torch.Tensor:
            first, second = _normed(values).chunk(2, -1)
            turned = [first * cos - second * sin, first * sin + second * cos]
            return torch.cat(turned, -1).to(values.dtype)

        heads = self.attend(_normed(states)).unflatten(-1, (3, self.heads, -1))
        queries, keys, values = heads.permute(2, 0, 3, 1, 4)
        seen = functional.scaled_dot_product_attention(
            rotated(queries), rotated(keys), values, is_causal=True
        )
        states = states + self.merge(seen.transpose(1, 2).flatten(2))
        return states + self.narrow(functional.relu(self.widen(_normed(states))).square())


class Transformer(nn.Module):  # type: ignore[misc]
    """Layers that write to the stream start at zero, which makes seeds differ less."""

    def __init__(self, size: Size, vocab_size: int, seed: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(vocab_size, size.width)
        self.blocks = nn.ModuleList(Block(size) for _ in range(size.layers))
        self.head = nn.Linear(size.width, vocab_size)
        half = size.width // size.heads // 2
        angles = torch.outer(torch.arange(size.context), 1000 ** -(torch.arange(half) / half))
        self.register_buffer("cos", angles.cos())
        self.register_buffer("sin", angles.sin())
        chance = torch.Generator().manual_seed(seed)  # its own, since Dask's workers have threads
        for name, weights in self.named_parameters():
            is_zero = any(part in name for part in ("merge", "narrow", "head"))
            nn.init.normal_(weights, std=0 if is_zero else size.width**-0.5, generator=chance)

    def forward(self, inputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        """Return the sum of the losses, in nats."""
        with torch.autocast("cuda", torch.bfloat16, enabled=inputs.is_cuda):
            states = _normed(self.embed(inputs))
            for block in self.blocks:
                states = block(states, self.cos, self.sin)
            logits = self.head(_normed(states)).flatten(0, 1)
        return functional.cross_entropy(logits.float(), labels.flatten(), reduction="sum")


def _normed(states: torch.Tensor) -> torch.Tensor:
    return functional.layer_norm(states, states.shape[-1:])


def train(folder: Path, seed: int, size: Size) -> Stats:
    """Return the bits per byte on each held-out source, and how they fell during training."""
    rows = open_pack(folder)
    splits, vocab_size = rows.manifest["splits"], rows.manifest["tokenizer"]["vocab_size"]
    tokens, held = splits["train"]["tokens"], splits["val"]["sources"]
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    device = torch.device(f"cuda:{os.getpid() % gpus}" if gpus else "cpu")
    model = Transformer(size, vocab_size, seed).to(device)
    at_once = max(LOGITS_AT_ONCE[device.type] // (vocab_size * size.context), 1)

    def losses_of(windows: Counts) -> Iterator[torch.Tensor]:
        return (model(*part) for part in torch.from_numpy(windows).to(device).split(at_once, 1))

    def bits_per_byte(source: str, most: int | None = None) -> float:
        windows = scored[source]
        if most:
            windows = windows[:, (windows[1] != NO_LOSS).any(1)]
            windows = windows[:, :: -(-windows.shape[1] // most)]
        with torch.no_grad():
            nats = sum(each.item() for each in losses_of(windows)) / _count_labels(windows)
        return float(nats / math.log(2) * held[source]["loss_tokens"] / held[source]["bytes"])

    scored = {name: _held_out(open_pack(folder, "val", name), size.context) for name in held}
    sampled = max(int(tokens * CURVE_SHARE / size.context / len(held)), 16)
    batch = max(min(max(tokens // STEPS, FEWEST_BATCH), MOST_BATCH) // size.context, 1)
    steps = -(-tokens // (batch * size.context))
    checkpoints, curve = {math.ceil(steps * share) for share in CHECKPOINTS}, []
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), fused=True)
    order = (row for (row,) in rows.order(seed=seed))
    for step, windows in enumerate(_batches(rows, order, batch, size.context, is_cut=True), 1):
        rate = min(step / (0.05 * steps), 1, (steps - step + 1) / (0.6 * steps))
        optimizer.param_groups[0]["lr"] = size.learning_rate * rate
        optimizer.zero_grad()
        count = max(_count_labels(windows), 1)
        for loss in losses_of(windows):
            (loss / count).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        if step in checkpoints:
            seen = min(step * batch * size.context, tokens)
            curve.append({"tokens": seen, "losses": {n: bits_per_byte(n, sampled) for n in held}})
    return {
        "losses": {name: bits_per_byte(name) for name in held},
        "curve": curve,
        "device": torch.cuda.get_device_name(device) if gpus else "CPU",
    }


def _count_labels(windows: Counts) -> int:
    return int(np.count_nonzero(windows[1] != NO_LOSS))


def _held_out(rows: PackRows, context: int) -> Counts:
    """Every token with loss is scored, the first too, so all tokenizers answer for one text."""
    return np.concatenate(list(_batches(rows, range(len(rows)), 64, context, is_cut=False)), 1)


def _batches(
    rows: PackRows, order: Iterable[int], batch: int, context: int, is_cut: bool
) -> Iterator[Counts]:
    """Yield inputs and labels, as an array of the shape (2, batch, context).

    Where rows are shuffled, the text `is_cut` between them, and a row's first token has no loss.
    """
    size, last = batch * context, rows.manifest["tokenizer"]["eos_id"]
    waiting, count = [], 0
    for row in order:
        length = rows.boundaries(row)[-1]
        ids = rows[row][:length].astype(np.int64)
        labels = np.where(rows.mask(row)[:length] > 0, ids, NO_LOSS)
        labels[: int(is_cut)] = NO_LOSS
        waiting.append(np.stack([np.append(last, ids[:-1]), labels]))
        last, count = ids[-1], count + length
        if count >= size:
            *whole, rest = np.split(np.hstack(waiting), range(size, count + 1, size), 1)
            yield from (each.reshape(2, batch, context) for each in whole)
            waiting, count = [rest], count % size
    if count:
        padding = np.repeat([[last], [NO_LOSS]], -count % context, 1)
        yield np.hstack([*waiting, padding]).reshape(2, -1, context)
