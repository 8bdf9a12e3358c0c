"""Whether trials tell the truth: `python -m benchmarks.trials CHECK PATH`. It needs torch.

damage STORIES      `compare` on clean stories, and on three kinds of damage
shuffles STORIES    how often `compare` names a winner between two shuffles of one pack
regmix FOLDER       how well a fit to RegMix's small runs ranks their large ones

STORIES is 2 MiB of TinyStories, with <|endoftext|> between them. FOLDER is RegMix's `data`.
"""

import json
import random
import sys
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np

from benchmarks.harness import timed_corpus, workspace
from corpus_assets.trials import fit
from corpus_assets.trials.noise import Measure

TOKENS, HELD_OUT = 400_000, 200
BOILERPLATE = (
    "\nCopyright 2024 Bedtime Tales Online. All rights reserved. Subscribe to our newsletter, "
    "follow us on social media, and read our privacy policy and terms of use before you go."
)
SHUFFLES = 11


def damaged(stories: list[str]) -> dict[str, list[str]]:
    chance = random.Random(0)

    def scrambled(story: str) -> str:
        return " ".join(chance.sample(words := story.split(), len(words)))

    return {
        "clean": stories,
        "scrambled": [scrambled(each) if chance.random() < 0.15 else each for each in stories],
        "boilerplate": [each + BOILERPLATE for each in stories],
        "copies": [chance.choice(stories[:5]) if chance.random() < 0.3 else s for s in stories],
    }


def prepared(name: str, path: Path, kinds: list[str], packs: dict[str, dict]) -> Path:
    """Write a recipe with a source for each kind of damage, and 200 clean stories held out."""
    stories = list(dict.fromkeys(map(str.strip, path.read_text("utf-8").split("<|endoftext|>"))))
    texts = damaged(stories[HELD_OUT:]) | {"held": stories[:HELD_OUT]}
    sources = {kind: {"files": f"{kind}.jsonl"} for kind in kinds}
    recipe = {
        "shards": 1,
        "sources": sources | {"held": {"files": "held.jsonl", "into": "val"}},
        "dedup": "none",
        "holdout": {},
        "tokenizer": {"train": "bpe", "vocab_size": 1024, "mix": {"clean": 1}},
        "packs": {pack: {"seq_len": 256, **options} for pack, options in packs.items()},
    }
    folder = workspace(name, recipe)
    for kind, own in texts.items():
        lines = (json.dumps({"text": text}) + "\n" for text in own)
        (folder / f"{kind}.jsonl").write_text("".join(lines))
    return folder


def compare(folder: Path, *packs: str) -> dict:
    trial = json.dumps({"compare": packs, "tokens": TOKENS})
    timing = timed_corpus(folder, "trial", "t", "--set", f"trials.t={trial}", "--json")
    found = json.loads(timing.output)
    losses = [f"{n} {each['loss']:.4f} ± {each['error']:.4f}" for n, each in found["packs"].items()]
    cost = f"{found['trained']} runs, {timing.cpu:.0f} CPU s, {timing.wall:.0f} s"
    print(f"{', '.join(losses)}: best is {found['best']} ({cost})", flush=True)
    return found


def damage(path: Path) -> None:
    kinds = ["clean", "scrambled", "boilerplate", "copies"]
    folder = prepared("damage", path, kinds, {kind: {"mix": {kind: 1}} for kind in kinds})
    compare(folder, *kinds)
    for kind in kinds[1:]:
        compare(folder, "clean", kind)


def shuffles(path: Path) -> None:
    """A recipe's seed shuffles its pack. Each shuffle has the same stories, tokenizer and val.

    A pack's runs do not depend on the others in a trial, so one trial gives those of every pair.
    """
    folder = prepared("shuffles", path, ["clean"], {"main": {}})
    for seed in range(SHUFFLES):
        timed_corpus(folder, "build", "--set", f"name=seed{seed}", "--set", f"seed={seed}")
    found = compare(folder, *(f"data/packs/seed{seed}/main" for seed in range(SHUFFLES)))
    measures = [Measure(each["loss"], each["error"], 3) for each in found["packs"].values()]
    for name, pairs in (("neighbours", pairwise(measures)), ("all", combinations(measures, 2))):
        named = [a.beats(b) or b.beats(a) for a, b in pairs]
        print(f"False winners among {name}: {sum(named)} in {len(named)} pairs")


def regmix(folder: Path) -> None:
    def table(name: str) -> np.ndarray:
        return np.loadtxt(folder / f"{name}.csv", delimiter=",", skiprows=1)[:, 1:]

    header = (folder / "train_pile_loss_1m.csv").read_text().partition("\n")[0].split(",")[1:]
    laws = fit.fit(table("train_mixture_1m"), table("train_pile_loss_1m"))
    for column, (name, law) in enumerate(zip(header, laws, strict=True)):
        ranks = [
            fit.rank_correlation(
                law(table(f"test_mixture_{n}")), table(f"test_pile_loss_{n}")[:, column]
            )
            for n in ("60m", "1B")
        ]
        target = name.removeprefix("metric/the_pile_").removesuffix("_val_loss")
        print(f"{target:<20} 60M {ranks[0]:.3f}   1B {ranks[1]:.3f}")


if __name__ == "__main__":
    {"damage": damage, "shuffles": shuffles, "regmix": regmix}[sys.argv[1]](Path(sys.argv[2]))
