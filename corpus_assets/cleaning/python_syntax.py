"""Tells which texts the running Python can parse. Nothing is ever run.

Python's parser has the last word, but it is slow. So ruff, which is eight times as fast, is asked
first, and Python is spared the files in which ruff finds no fault. That leaves out the files with
anything that ruff is known to let pass wrongly. `test_python_syntax.py` holds the verdicts equal.
"""

import ast
import subprocess
import sys
import tempfile
import warnings
from contextlib import ExitStack

import numpy as np
import orjson
import polars as pl
from ruff import find_ruff_bin

from corpus_assets.text.buffers import Bytes, Flags, Offsets, string_buffers
from corpus_assets.text.kernel import kernel

SMALL_FILE, SMALL_BATCH = 600, 100_000  # bytes, under which Python is done sooner
FILES_AT_ONCE = 200  # each takes a descriptor
PATIENCE_SECONDS = 60

_FORMATTED = r"""[fF][rR]?(("{3}|'{3})(?s:.*)|["'](.|[\\{]\r?\n)*)"""  # what may be in an f-string
_DOUBTFUL = "|".join(
    (
        # Python refuses these anywhere, or takes them in a name only in its later versions.
        r"[\x00\u200C\u200D\u30FB\uFEFF\uFF65\P{Age=14.0}]",
        r"yield\s*,",
        r" {100}|\t{100}|[0-9_]{100}",  # Python limits how deep blocks are, and how long numbers
        r"[0-9][0-9a-fA-FjJ.]*async",  # a number that runs into the keyword
        r"(?mR)^\s+case[^\w=].*[:(\[{,\\]",  # a pattern may lack a comma
        r"type\s+\w+\s*\[",  # a starred parameter may have a default
        _FORMATTED + r"(\{\s*\*[^*]|![rsa]\s|:[^{}\n]*\{[^{}\n]*(:[^{}\n]*\{|=\}))",
    )
)
_TABS, _SPACES = r"(?mR)^[ \f]*\t", r"(?mR)^[\t\f]* "  # in an indentation

# Python refuses a tree that is too deep, and ruff does not. Each link can add a level to it.
_MOST_BRACKETS, _MOST_LINKS = 90, 1200  # well within Python's limits
_WORDS_THAT_LINK = "else|not|await"
_LINKS = np.isin(np.arange(256), list(b"-+*/%|&^@<>~.:([")).astype(np.int8)
_NESTING = np.zeros(256, np.int8)
_NESTING[list(b"([{")], _NESTING[list(b")]}")] = 1, -1
_DEF = int.from_bytes(b"def ")


def are_parsable(texts: pl.Series) -> Flags:
    """Give Python's verdict on each text."""
    sizes = texts.str.len_bytes().to_numpy()
    verdicts = np.zeros(len(texts), bool)
    if sizes[rows := np.flatnonzero(sizes >= SMALL_FILE)].sum() >= SMALL_BATCH:
        rows = rows[~_are_doubtful(texts.gather(rows))]
        for start in range(0, len(rows), FILES_AT_ONCE):
            some = rows[start : start + FILES_AT_ONCE]
            verdicts[some] = _pass_ruff(texts.gather(some))
    rest = np.flatnonzero(~verdicts)
    verdicts[rest] = list(map(_parses, texts.gather(rest)))
    return verdicts


def _parses(text: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _are_doubtful(texts: pl.Series) -> Flags:
    has = texts.str.contains
    found = has(_DOUBTFUL) | (has(_TABS) & has(_SPACES))
    found |= texts.str.count_matches(_WORDS_THAT_LINK) > _MOST_LINKS
    return np.asarray(found.to_numpy() | _may_be_deep(*string_buffers(texts.to_arrow())))


@kernel
def _may_be_deep(data: Bytes, offsets: Offsets) -> Flags:
    """Links are counted from one `def` to the next."""
    found = np.zeros(len(offsets) - 1, np.bool_)
    for row in range(len(found)):
        brackets = links = last_four = 0
        for byte in data[offsets[row] : offsets[row + 1]]:
            last_four = (last_four << 8 | byte) & 0xFFFFFFFF
            links = 0 if last_four == _DEF else links + _LINKS[byte]
            brackets = max(brackets + _NESTING[byte], 0)
            if brackets > _MOST_BRACKETS or links > _MOST_LINKS:
                found[row] = True
                break
    return found


def _pass_ruff(texts: pl.Series) -> list[bool]:
    """The files have no names, so that a killed build leaves no text behind.

    A last one is broken on purpose. Unless ruff reports that one, none passes.
    """
    options = [
        *("check", "--isolated", "--no-cache", "--no-respect-gitignore"),
        *("--config=lint.select=[]", "--output-format=json", "--exit-zero"),
        f"--target-version=py{sys.version_info.major}{sys.version_info.minor}",
    ]
    try:
        with ExitStack() as stack:
            paths = {}
            for text in [*texts.cast(pl.Binary), b"("]:
                file = stack.enter_context(tempfile.TemporaryFile())
                file.write(text)
                file.seek(0)
                paths[file.fileno()] = f"/dev/fd/{file.fileno()}"
            faults = subprocess.check_output(
                [find_ruff_bin(), *options, *paths.values()],
                pass_fds=list(paths),
                env={"RAYON_NUM_THREADS": "1"},
                stderr=subprocess.DEVNULL,
                timeout=PATIENCE_SECONDS,
            )
    except (OSError, subprocess.SubprocessError):
        return [False] * len(texts)
    faulty = {fault["filename"] for fault in orjson.loads(faults)}
    *own, broken = paths.values()
    return [broken in faulty and path not in faulty for path in own]
