"""One run: write its pack, train on it, check the losses, and keep nothing but numbers."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from corpus_assets.errors import DataError
from corpus_assets.extras import require_extra
from corpus_assets.packs.pack import Pack
from corpus_assets.recipe.user_code import UserFunction
from corpus_assets.store.results import Result, Stats
from corpus_assets.trials.sizes import Size
from corpus_assets.trials.small_pack import Draw, write_small_pack
from corpus_assets.wording import listed

VERSION = 1  # raise it whenever the same inputs would give a run another pack
BUILT_IN = "The built-in trainer"


def run(
    trainer: UserFunction | Size,
    like: Pack,
    draws: Sequence[Draw],
    held_out: Result,
    seed: int,
    out: Path,
) -> Stats:
    val = held_out.stats["val"]
    with TemporaryDirectory(dir=out) as scratch:
        write_small_pack(like, draws, held_out.folder, val, seed, folder := Path(scratch) / "pack")
        started = time.monotonic()
        if isinstance(trainer, Size):
            require_extra("trial", BUILT_IN)
            from corpus_assets.trials.trainer import train

            who, stats = BUILT_IN, train(folder, seed, trainer)
        else:
            who, stats = f'"{trainer.reference}"', {"losses": trainer(folder, seed)}
    return stats | {
        "losses": _checked(stats["losses"], list(val["sources"]), who),
        "seconds": round(time.monotonic() - started, 3),
        "held_bytes": val["bytes"],
        "inexact": held_out.stats["inexact"],
        "quoted": len(held_out.stats["quoted"]),
    }


def _checked(losses: object, sources: list[str], who: str) -> dict[str, float]:
    wanted = f"It must return a dict with a finite loss for each of {listed(sources)}."
    if not isinstance(losses, Mapping):
        raise DataError(f"{who} returned {type(losses).__name__}. {wanted}", "trainer")
    found = {}
    for name in sources:
        if name not in losses:
            raise DataError(f'{who} returned no loss for "{name}". {wanted}', "trainer")
        shown = type(loss := losses[name]).__name__
        with suppress(TypeError, ValueError, RuntimeError):  # the last is a tensor's
            if not isinstance(loss, str | bytes | bool):
                found[name] = float(loss)
                shown = str(found[name])
        if not math.isfinite(found.get(name, math.nan)):
            raise DataError(f'{who} returned {shown} as the loss for "{name}". {wanted}', "trainer")
    return found
