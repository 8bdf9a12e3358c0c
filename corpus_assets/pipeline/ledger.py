"""The ledger: for each source, what was read, what was kept, and why the rest was dropped."""

from typing import Any

from corpus_assets.pipeline.asset import Outputs
from corpus_assets.recipe.model import Recipe
from corpus_assets.schemas.tables import add_counts

Ledger = dict[str, dict[str, Any]]


def ledger_of(recipe: Recipe, upstream: Outputs) -> Ledger:
    """Each figure is counted by the stage that saw it, so that the balance is a real check."""
    ledger = {}
    for name in recipe.sources:
        source = [part.stats for part in upstream.all(f"source/{name}")]
        pool = [part.stats for part in upstream.all(f"pool/{name}")]
        verdicts = upstream.one("dedup").stats["sources"][name]
        ledger[name] = {
            "read": sum(stats["read"] for stats in source),
            "kept": sum(split["documents"] for split in verdicts["splits"].values()),
            "dropped": add_counts(stats["dropped"] for stats in [*source, *pool, verdicts]),
        }
    return ledger
