"""What `corpus diff` prints for any number of packs."""

from collections.abc import Iterable, Iterator
from string import ascii_uppercase

from corpus_assets.cli.terminal import print_table, say
from corpus_assets.pipeline.changes import shown
from corpus_assets.reports.diff import Overview
from corpus_assets.reports.held_out import HeldOut
from corpus_assets.wording import percent, shorten

CELL = 40  # characters


def print_overview(found: Overview) -> None:
    rows = list(_rows(found))
    print_table(("", *found.names), rows, "<" + ">" * len(found.names))
    say()
    for line in validation_lines(found.held_out):
        say(line)


def _rows(found: Overview) -> Iterator[tuple[str, ...]]:
    yield "id", *found.ids
    for option, values in found.recipe.items():
        yield option, *map(_cell, values)
    yield "tokenizer", *_letters(found.tokenizers)
    for split, sources in found.mixture.items():
        totals = [sum(each) for each in zip(*sources.values(), strict=True)]
        if not any(totals):
            continue
        yield f"{split}: tokens", *(f"{each:,}" for each in totals)
        for source, tokens in sources.items():
            if any(tokens) and tokens != totals:
                yield f"{split}: share of {source}", *map(percent, tokens, totals)
        yield f"{split}: documents", *(f"{each:,}" for each in found.documents[split])
        yield f"{split}: bytes per token", *ratios(found.bytes_per_token[split])
        if split in found.held_out:
            yield f"{split}: set of documents", *_letters(found.held_out[split].sets)


def _cell(value: object) -> str:
    text = "-" if value is None else value if isinstance(value, str) else shown(value)
    return shorten(text, CELL, 1)


def _letters(numbers: Iterable[int | None]) -> Iterator[str]:
    for number in numbers:
        yield "-" if number is None else ascii_uppercase[number % 26] * (number // 26 + 1)


def ratios(values: Iterable[float | None]) -> list[str]:
    return ["-" if each is None else f"{each:.3f}" for each in values]


def validation_lines(splits: dict[str, HeldOut]) -> list[str]:
    lines = []
    for split, each in splits.items():
        verdict = "the same" if each.is_same else "not the same, so losses on them do not compare"
        doubt = " That is by ids alone: an older pack has no hashes." * (each.by == "ids")
        lines.append(f"The {split} sets are {verdict}.{doubt}")
    return lines or ["Nothing is held out."]
