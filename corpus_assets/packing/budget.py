"""A pack's budget: how many train tokens each source is to give. The arithmetic is exact."""

import math
from collections.abc import Mapping
from fractions import Fraction

from corpus_assets.errors import DataError
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.sections.pack import PackOptions, is_held_out


def plan_tokens(options: PackOptions, available: Mapping[str, int]) -> dict[str, int]:
    """Each source's planned tokens, given how many it has to train on."""
    most = {name: int(exact(options.max_epochs) * count) for name, count in available.items()}
    if options.tokens is None and options.mix is None:
        return {name: min(count, most[name]) for name, count in available.items()}
    shares = _shares(available if options.mix is None else options.mix)
    if empty := [name for name in shares if not available[name]]:
        raise DataError(
            f'Source "{empty[0]}" has a share, and 0 tokens to train on: all of it was dropped, '
            "held out, of the wrong length or in an earlier pack. Take it out of the mix, or "
            "give it more data.",
            "mix",
        )
    if options.has_multiples:  # the mixer then counts documents, which comes to about this
        times = options.mix or {}
        return {name: math.ceil(exact(times.get(name, 0)) * n) for name, n in available.items()}
    largest = min((int(most[name] / share) for name, share in shares.items()), default=0)
    budget = options.tokens or largest
    planned = {name: int(budget * shares.get(name, 0)) for name in available}
    room = [most[name] - planned[name] for name in shares]
    if any(left < 0 for left in room) or sum(room) < budget - sum(planned.values()):
        raise DataError(_shortfall(options, shares, available, largest), "tokens")
    # D'Hondt's rule for the last few tokens, so that no plan shrinks when the budget grows.
    for _ in range(budget - sum(planned.values())):
        with_room = (name for name in available if name in shares and planned[name] < most[name])
        planned[max(with_room, key=lambda name: shares[name] / (planned[name] + 1))] += 1
    return planned


def wanted_tokens(recipe: Recipe, pack: PackOptions, source: str) -> dict[str, int] | None:
    """The most train tokens that a pack can take of a source, or of each of its slices, by name.

    None is all that it has. They are counted as budgets are: after cleaning, deduplication,
    hold-out and `doc_tokens`.
    """
    if source not in pack.sources_of(recipe):
        return {}
    names = [source, *(n for n, each in pack.slices_of(recipe).items() if each.source == source)]
    shares = _shares(pack.mix) if pack.mix else {source: Fraction(1)}
    wanted = {n: math.ceil((pack.tokens or 0) * shares[n]) for n in names if n in shares}
    return None if is_held_out(recipe.sources[source]) or (wanted and not pack.tokens) else wanted


def exact(number: float) -> Fraction:
    """As it was written: 0.1 is a tenth."""
    return Fraction(str(number))


def _shares(weights: Mapping[str, float]) -> dict[str, Fraction]:
    total = sum(map(exact, weights.values()))
    return {name: exact(weight) / total for name, weight in weights.items() if weight}


def _shortfall(
    options: PackOptions, shares: Mapping[str, Fraction], available: Mapping[str, int], largest: int
) -> str:
    budget = options.tokens or 0
    opening = f"A budget of {budget:,} tokens cannot be met"
    if not shares:
        return f"{opening}: there are 0 tokens to train on. Add data, or hold less out."
    needs = {f'"{name}"': (budget * share, available[name]) for name, share in shares.items()}
    if options.mix is None:
        needs = {"the pack": (Fraction(budget), sum(available.values()))}
    short = [
        f"{name} needs {math.ceil(needed):,} tokens and has {there:,}"
        for name, (needed, there) in needs.items()
        if needed > int(there * exact(options.max_epochs))
    ]
    epochs = math.ceil(100 * max(math.ceil(n) / Fraction(there) for n, there in needs.values()))
    ways = [f'lower "tokens" to {largest}', f'raise "max_epochs" to {epochs / 100:g}']
    ways += ['change "mix"'] if len(needs) > 1 else []
    ways += ['widen "doc_tokens"'] if options.doc_tokens else []
    return (
        f"{opening} within {options.max_epochs:g} epoch{'s' * (options.max_epochs != 1)}: "
        f'{"; ".join(short)}. You can {", ".join(ways)}, or add data (raise a source\'s "limit").'
    )
