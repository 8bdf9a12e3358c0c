"""Reads amounts as people write them: `600M`, `2GiB`."""

import re
from decimal import Decimal

NUMBER = r"(\d[\d_]*\.?\d*(?:e[+-]?\d{1,2})?|\.\d+)"
_BYTE_UNITS = (
    {"": 1, "b": 1}
    | {f"{p}{end}": 1000**n for n, p in enumerate("kmgt", 1) for end in ("", "b")}
    | {f"{p}ib": 1024**n for n, p in enumerate("kmgt", 1)}
)


def scaled(value: object, units: dict[str, int], examples: str) -> int:
    match = re.fullmatch(rf"{NUMBER}\s*([a-z]*)", str(value).strip().lower())
    if match and match[2] in units:
        number = Decimal(match[1].replace("_", "")) * units[match[2]]
        if match[2] or number == int(number):
            return int(number)
    raise ValueError(f'"{value}" is not {examples}.')


def parse_bytes(value: object) -> int:
    return scaled(value, _BYTE_UNITS, "a size such as 500MB or 2GiB")
