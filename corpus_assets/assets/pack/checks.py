"""What must hold before a pack is published.

A check that reads data does so in a task, which counts afresh and trusts no stage's own figures.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from corpus_assets.assets.ledger import ledger_of
from corpus_assets.dedup.signatures import SIGNATURES_FILE
from corpus_assets.packs.manifest import splits_from
from corpus_assets.pipeline.asset import Asset, Check
from corpus_assets.pipeline.partitions import Finding, Outputs, Planning, Task
from corpus_assets.schemas.tables import read_table
from corpus_assets.schemas.tokens import IDS_FILE, map_array
from corpus_assets.schemas.verdicts import Verdicts
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Part, Stats, Work

MAX_SHARE_ERROR = 0.01
WRONG_MIXTURE = 0.1  # a share that is further off than this is not the one that "mix" asked for
OUR_FAULT = "This is a fault in Corpus Assets; please report it. No pack was published."


def _balance(asset: Asset, upstream: Outputs) -> Finding:
    ledger = ledger_of(asset.graph.chains, upstream)
    for name, entry in ledger.items():
        if (counted := entry["kept"] + sum(entry["dropped"].values())) != entry["read"]:
            return Finding(
                f'The ledger of source "{name}" does not balance: {entry["read"]:,} rows were '
                f"read, and {counted:,} kept or dropped. {OUR_FAULT}"
            )
    return Finding(facts={key: sum(e[key] for e in ledger.values()) for key in ("read", "kept")})


def _audit(name: str, inputs: object, work: Work) -> Task:
    return Task(f"checks/{fingerprint(VERSION, name, inputs)}", work, f"the check of {name}")


def _splits(asset: Asset, upstream: Outputs) -> Planning[Finding]:
    dedup = upstream.one("dedup")
    parts = {name: upstream.all(f"signatures/{name}") for name in asset.recipe.sources}
    inputs = [dedup.digest, [part.digest for each in parts.values() for part in each]]
    (result,) = yield [_audit("splits", inputs, partial(shared_texts, parts, dedup.folder))]
    shared = result.stats["shared"]
    problem = f"Texts that lie in more than one split: {shared:,}. {OUR_FAULT}"
    return Finding(problem if shared and asset.recipe.leaks != "keep" else None, result.stats)


def _ids(asset: Asset, upstream: Outputs) -> Planning[Finding]:
    tasks = []
    for shard in range(asset.recipe.shards):
        if parts := [p for s in asset.recipe.sources for p in upstream.of(f"tokens/{s}", shard)]:
            work = partial(largest_id, [part.folder for part in parts])
            tasks.append(_audit("ids", [part.hash_of(IDS_FILE) for part in parts], work))
    largest = max((result.stats["largest"] for result in (yield tasks)), default=0)
    size = upstream.one("tokenizer").stats["vocabulary"]["vocab_size"]
    problem = f"The id {largest:,} is outside the vocabulary of {size:,}. {OUR_FAULT}"
    return Finding(problem if largest >= size else None, {"largest id": largest, "ids": size})


def _mixture(asset: Asset, upstream: Outputs) -> Planning[Finding]:
    shards = upstream.all(f"shards/{asset.name}")
    work = partial(packed_tokens, shards)
    (result,) = yield [_audit("the mixture", [[s.name, s.digest] for s in shards], work)]
    errors = {}
    for split, entry in splits_from(upstream.one(f"mix/{asset.name}").stats["splits"]).items():
        packed, chosen = Counter(result.stats["splits"].get(split, {})), entry.by_source("tokens")
        planned = sum(each.planned_tokens for each in entry.sources.values())
        for name in sorted(chosen.keys() | packed.keys()):
            if packed[name] != chosen[name]:
                return Finding(
                    f'The {split} shards hold {packed[name]:,} tokens of "{name}", and the mix '
                    f"chose {chosen[name]:,}. {OUR_FAULT}"
                )
        for name, each in entry.sources.items() if planned and packed.total() else ():
            errors[split, name] = each.tokens / packed.total(), each.planned_tokens / planned
    if not errors:
        return Finding()
    (split, _), (share, meant) = max(errors.items(), key=lambda e: abs(e[1][0] - e[1][1]))
    error = abs(share - meant)
    # Every source reaches its plan, so a share is too small only where another is too large.
    gains = {name: got - due for (each, name), (got, due) in errors.items() if each == split}
    name = max(gains, key=gains.__getitem__)
    share, meant = errors[split, name]
    problem = (
        f'Source "{name}" is {share:.1%} of {split}, where {meant:.1%} was planned, which leaves '
        "the others less. A document is taken whole, and its documents are too long for so few "
        "tokens. Raise the budget, or cut them with `chunk`."
    )
    # An addition to a growing pack is small, and says little of the pack's shares.
    options = asset.recipe.packs[asset.name]
    blocks = error > WRONG_MIXTURE and bool(options.mix) and not options.append
    return Finding(problem if error > MAX_SHARE_ERROR else None, {"largest error": error}, blocks)


PACK_CHECKS = (
    Check(
        "ledger_balances",
        "Every row that was read is kept, or dropped with a reason.",
        _balance,
    ),
    Check(
        "no_text_in_two_splits",
        "No text lies in two splits, unless leaks: keep allows it.",
        _splits,
    ),
    Check("ids_within_vocabulary", "Every id is one that the tokenizer has.", _ids),
    Check(
        "mixture_as_planned",
        "The shards hold what the mix chose, and each share is within a point of the plan.",
        _mixture,
    ),
)


VERSION = 1

_TEXT = np.dtype([("high", "<u8"), ("low", "<u8"), ("split", "i1")])


def shared_texts(signatures: Mapping[str, list[Part]], dedup: Path, out: Path) -> Stats:
    """How many texts lie in two splits. Memory follows the held-out documents alone."""
    verdicts = Verdicts(dedup)

    def texts(held_out: bool) -> Iterator[npt.NDArray[Any]]:
        for source, parts in signatures.items():
            for part in parts:
                splits = verdicts.of_part(source, part.name)["split"]
                if (chosen := splits > 0 if held_out else splits == 0).any():
                    table = read_table(part.folder / SIGNATURES_FILE, ["hash_high", "hash_low"])
                    found = np.empty(len(splits), _TEXT)
                    found["high"], found["low"] = (column.to_numpy() for column in table.columns)
                    found["split"] = splits
                    yield found[chosen]

    suspects = [np.concatenate([np.empty(0, _TEXT), *texts(held_out=True)])]
    held = np.sort(suspects[0]["high"])
    for train in texts(held_out=False) if len(held) else ():
        nearest = held[np.searchsorted(held, train["high"]).clip(max=len(held) - 1)]
        suspects.append(train[nearest == train["high"]])
    found = np.concatenate(suspects)
    found = found[np.lexsort((found["split"], found["low"], found["high"]))]
    same_text = (found["high"][1:] == found["high"][:-1]) & (found["low"][1:] == found["low"][:-1])
    crossing = found[1:][same_text & (found["split"][1:] != found["split"][:-1])]
    return {"held out": len(held), "shared": len(np.unique(crossing["high"]))}


def largest_id(encodings: list[Path], out: Path) -> Stats:
    return {"largest": max(int(map_array(each / IDS_FILE).max(initial=0)) for each in encodings)}


def packed_tokens(shards: list[Part], out: Path) -> Stats:
    """Tokens by split and source, as the shards' spans have them."""
    splits: dict[str, Counter[str]] = defaultdict(Counter)
    for shard in shards:
        for name in shard.result.sizes:
            if name.endswith(".spans.parquet"):
                spans = read_table(shard.folder / name, ["source", "length"])
                sources = spans["source"].combine_chunks().dictionary_encode()
                sums = np.bincount(sources.indices.to_numpy(), spans["length"].to_numpy())
                for source, tokens in zip(sources.dictionary.to_pylist(), sums, strict=True):
                    splits[shard.name.partition("/")[0]][source] += int(tokens)
    return {"splits": {split: dict(tokens) for split, tokens in splits.items()}}
