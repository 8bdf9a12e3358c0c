"""What spoils preferences: a chosen answer that is mostly the longer one, and contradictions."""

from collections import defaultdict
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
import numpy.typing as npt

from corpus_assets.packs.chance import Keys, scramble
from corpus_assets.reports.excerpts import SHOWN_COLUMNS, Example, examples_of
from corpus_assets.reports.finished_build import FinishedBuild
from corpus_assets.schemas.tokens import PREFERENCES_FILE
from corpus_assets.schemas.verdicts import NO_SPLIT

SHOWN_PROMPTS = 2
SHOWN_PAIRS = 4  # of each

Pairs = npt.NDArray[Any]


@dataclass(frozen=True)
class PreferenceFacts:
    """About the kept pairs of one source."""

    source: str
    pairs: int
    prompts: int
    longer: int  # pairs whose chosen answer has more tokens
    shorter: int
    lead: float  # by how many tokens it is longer, on average
    contradicted: int  # prompts, counting the pairs of all sources
    examples: list[Example]


def preference_facts(build: FinishedBuild) -> list[PreferenceFacts]:
    found: dict[str, list[Pairs]] = defaultdict(list)
    for part in build.parts:
        if part.tokens and part.tokens.hash_of(PREFERENCES_FILE):
            pairs = np.load(part.tokens.folder / PREFERENCES_FILE)
            pairs["row"] += part.first
            found[part.source].append(pairs[build.verdicts.rows["split"][pairs["row"]] != NO_SPLIT])
    if not found:
        return []
    every = np.concatenate([pairs for own in found.values() for pairs in own])
    contradicted, facts = contradicted_prompts(every), []
    for source, own in found.items():
        if not len(pairs := np.concatenate(own)):
            continue
        prompts, leads = np.unique(pairs["prompt"]), pairs["lead"]
        doubted = np.intersect1d(prompts, contradicted)
        shown = [
            document
            for prompt in doubted[:SHOWN_PROMPTS]
            for document in every["row"][every["prompt"] == prompt][:SHOWN_PAIRS].tolist()
        ]
        rows = [row | {"detail": row["source"]} for row in build.pooled(shown, SHOWN_COLUMNS)]
        counts = len(pairs), len(prompts), int((leads > 0).sum()), int((leads < 0).sum())
        lead, examples = float(leads.mean()), examples_of(rows)
        facts.append(PreferenceFacts(source, *counts, lead, len(doubted), examples))
    return facts


def contradicted_prompts(pairs: Pairs) -> Keys:
    """Find the prompts whose answers fit no ranking, as where A beats B, and B beats A."""
    prompts = pairs["prompt"]
    winners, losers = (scramble(prompts) + pairs[field] for field in ("chosen", "rejected"))
    may_circle = np.isin(winners, losers) & np.isin(losers, winners)
    rankings: dict[int, TopologicalSorter[int]] = defaultdict(TopologicalSorter)
    suspects = (each[may_circle].tolist() for each in (prompts, winners, losers))
    for prompt, winner, loser in zip(*suspects, strict=True):
        rankings[prompt].add(winner, loser)
    found = []
    for prompt, ranking in rankings.items():
        try:
            ranking.prepare()
        except CycleError:
            found.append(prompt)
    return np.array(found, np.uint64)
