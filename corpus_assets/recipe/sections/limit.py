"""The options that bound how much of a source is read."""

import re
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator

from corpus_assets.packs.sizes import parse_bytes
from corpus_assets.recipe.options import Mistake, Options, Place
from corpus_assets.recipe.values import parse_count

Unit = Literal["docs", "bytes"]


class Limit(NamedTuple):
    amount: int
    unit: Unit


def parse_limit(given: str) -> Limit:
    """A bare number is refused: `500M` could be documents, bytes or tokens."""
    text = given.strip().lower()
    if match := re.fullmatch(r"(.+?)\s*(docs?|documents?|rows?|bytes?)", text):
        limit = Limit(parse_count(match[1]), "bytes" if match[2].startswith("b") else "docs")
    elif re.fullmatch(r".+[kmgt]i?b", text):
        limit = Limit(parse_bytes(text), "bytes")
    else:
        raise ValueError(
            f'"{given}" is not a limit. Write a size such as 500MB, a count such as "20000 docs", '
            'or auto, which follows the packs\' "tokens".'
        )
    if not limit.amount:
        raise ValueError("A limit of nothing would leave the source empty. Raise it.")
    return limit


def _checked(given: str) -> str:
    if given != "auto":
        parse_limit(given)
    return given


class LimitOptions(Options):
    """Taken by every source."""

    limit: Annotated[str, BeforeValidator(str), AfterValidator(_checked)] | None = None
    """How much to read, before `where`: a size of text (`500MB`), a count (`20000 docs`), or
    `auto` for what the packs' `tokens` need. It is a seeded choice, and only that is fetched."""

    def check_within(self, recipe: Any, at: Place) -> None:
        super().check_within(recipe, at)
        if self.limit != "auto":
            return
        if at[0] != "sources":
            raise Mistake('"auto" is for sources that go into packs. Give a count.', *at, "limit")
        if all(getattr(pack, "tokens", None) is None for pack in recipe.packs.values()):
            raise Mistake(
                '"auto" reads what the packs\' budgets need, and no pack has one. Set "tokens" in '
                'a pack, or give a limit such as 500MB or "20000 docs".',
                *at,
                "limit",
            )
