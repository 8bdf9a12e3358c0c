"""Says when cleaning takes nearly all of a source, which is seldom what was meant."""

from collections.abc import Mapping

from corpus_assets.schemas.verdicts import MOST_DROPPED

_FOR_ENGLISH_PROSE = ("gopher_quality", "gopher_repetition", "c4_quality", "fineweb_quality")


def heavy_loss(source: str, read: int, dropped: Mapping[str, int]) -> str | None:
    """The steps count together: where two share the loss, neither alone would reach the limit."""
    total = sum(dropped.values())
    if total <= MOST_DROPPED * read:
        return None
    largest = sorted(dropped, key=lambda reason: (-dropped[reason], reason))[:3]
    rules = ", ".join(f"{reason} ({dropped[reason]:,})" for reason in largest)
    step = largest[0].partition(".")[0]
    advice = f"{step} is made for English prose. " if step in _FOR_ENGLISH_PROSE else ""
    return (
        f'Cleaning dropped {total:,} of the {read:,} documents of source "{source}" '
        f'({total / read:.1%}), by {rules}. {advice}"corpus preview" shows what each step does.'
    )
