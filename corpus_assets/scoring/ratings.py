"""`ask`: the score that a model's answer gives. An answer without one gives none, never a zero."""

import math
import re
from collections import Counter
from pathlib import Path

import numpy as np

from corpus_assets.schemas.answers import ANSWERS_FILE
from corpus_assets.schemas.scores import Scores, write_scores
from corpus_assets.schemas.tables import read_table
from corpus_assets.store.results import Stats
from corpus_assets.text.buffers import Numbers

VERSION = 1
NO_NUMBER = "no score in the answer"

_DIGITS = r"(?:\d+(?:\.\d+)?|(?<![\w.])\.\d+)"
# The scale is no score, as in "3/5", "**3** out of 5" and "3 on a scale of 0 to 5".
_NUMBER = re.compile(
    rf"(?:/|out of|scale (?:of|from))[\s*]*{_DIGITS}(?:\s*(?:to|-|–)\s*\d+)?"
    rf"|\(\d+\s*(?:to|-|–)\s*\d+\)|\d+\s*(?:to|-|–)\s*\d+ scale"
    rf"|((?:(?<![\w)])[-−](?=[\d.]))?{_DIGITS})",
    re.IGNORECASE,
)


def rating_in(answer: str, pattern: str | None) -> float:
    """Return the last number, or the first group of the pattern's last match, or else NaN."""
    matches = re.finditer(pattern or _NUMBER, answer)
    found = [match[1] for match in matches if match[1] is not None]
    try:
        rating = float(found[-1].replace("−", "-"))
    except (IndexError, ValueError):
        return math.nan
    return rating if math.isfinite(rating) else math.nan


def read_ratings(answers: Path, pattern: str | None) -> tuple[Numbers, Scores, dict[str, int]]:
    """Return the rows that were asked about, their ratings, and why some have none."""
    table, lacking = read_table(answers / ANSWERS_FILE), Counter[str]()
    ratings = np.full(len(table), np.nan)
    for at, each in enumerate(table.to_pylist()):
        if not each["reason"]:
            ratings[at] = rating_in(each["answer"], pattern)
        if np.isnan(ratings[at]):
            lacking[each["reason"] or NO_NUMBER] += 1
    return table["row"].to_numpy(), ratings, dict(sorted(lacking.items()))


def score_part(pattern: str | None, answers: Path, out: Path) -> Stats:
    _, ratings, lacking = read_ratings(answers, pattern)
    warnings = [f'Some documents have no score ({why}). See "corpus preview".' for why in lacking]
    return write_scores(ratings, out) | {"unrated": lacking, "warnings": warnings}
