"""Values as people write them: `600M`, `2GiB`, `1%`, and names."""

import re
from decimal import Decimal
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from corpus_assets.packs.sizes import NUMBER, parse_bytes, scaled

_COUNT_UNITS = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9, "t": 10**12}


def parse_count(value: object) -> int:
    return scaled(value, _COUNT_UNITS, "a count such as 1024, 600M, 1.5B or 2e9")


def parse_fraction(value: object) -> float:
    if match := re.fullmatch(rf"{NUMBER}\s*(%?)", str(value).strip().lower()):
        number = Decimal(match[1].replace("_", "")) / (100 if match[2] else 1)
        if number <= 1:
            return float(number)
    raise ValueError(f'"{value}" is not a fraction from 0 to 1, such as 0.01 or 1%.')


def _check_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}", name):
        nearest = as_name(name)
        raise ValueError(
            f'"{name}" cannot be a name, since names become folders and asset keys. '
            f'Use up to 64 letters, digits, "_" and "-", as in "{nearest}".'
        )
    return name


def as_name(text: str) -> str:
    """The valid name nearest to `text`."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", text).strip("_-")[:64] or "recipe"


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


Count = Annotated[int, BeforeValidator(parse_count)]
PositiveCount = Annotated[int, Field(gt=0), BeforeValidator(parse_count)]
ByteSize = Annotated[int, Field(gt=0), BeforeValidator(parse_bytes)]
Fraction = Annotated[float, BeforeValidator(parse_fraction)]
Name = Annotated[str, AfterValidator(_check_name)]
Strings = Annotated[list[str], BeforeValidator(_as_list)]
"""A list of strings, or one alone."""
