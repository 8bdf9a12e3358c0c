"""With ruff asked first, every verdict must still be that of Python's own parser."""

import ast
import json
import random
import re
import textwrap
import warnings
from pathlib import Path

import polars as pl
import pytest

from corpus_assets.cleaning import python_syntax
from corpus_assets.cleaning.python_syntax import are_parsable

SOUND = "def greet(name):\n    return f'Hello, {name}'\n"
# What ruff lets pass, and then the syntax of other versions.
HARD = [
    *("x = '\0'", "\ufeffx", "x\u200d = 1", "\U00011f04 = 1", "yield,", "x = " + "1" * 5000),
    *("f'{*a}'", "f'{a!r }'", "f'{a:{b:{c}}}'", "[1async for a in b]", "[1jasync for a in b]"),
    *("match x:\n    case [a b]:\n        pass", "if a:\n   \tb\n    c"),
    *("type A[*Ts = int] = int", "type A[**P = int] = int", "f'{a:{b=}}'"),
    "(" * 300 + ")" * 300,
    "x = (" + "a +\n" * 9000 + "a)",
    "x = (" + "a if b else\n" * 9000 + "a)",
    "x = (" + "not\n" * 9000 + "a)",
    "if a: pass\n" + "elif a: pass\n" * 9000,
    "".join(" " * depth + "if a:\n" for depth in range(120)) + " " * 120 + "pass",
    *("print 'a'", "type X = int", "def f[T](): pass", "f'{a['b']}'", "t'a'", "[*a for a in b]"),
    *("try: a\nexcept* B: c", "try: a\nexcept B, C: d", "return", "def f(a, a): pass"),
    *("# ruff: noqa\n(", "x = ( # noqa"),
]
BITS = [*"()[]{}*,:=.@\\\"'\t\n\f\r!;$0_fb#", "**", ":=", "lambda ", "yield ", " for ", " as "]


@pytest.fixture(autouse=True)
def ruff_for_all(monkeypatch):
    monkeypatch.setattr(python_syntax, "SMALL_FILE", 1)
    monkeypatch.setattr(python_syntax, "SMALL_BATCH", 1)


def by_python(text):
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(ast.parse(text))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False


@pytest.mark.parametrize("text", HARD, ids=lambda text: ascii(text[:20]))
def test_hard_cases(text):
    assert are_parsable(pl.Series([SOUND, text])).tolist() == [True, by_python(text)]


def test_spoiled_statements_of_real_code():
    rng, statements, texts = random.Random(0), [], []
    for file in sorted(Path(json.__file__).parent.glob("*.py")):
        lines = file.read_text("utf-8").split("\n")
        nodes = (n for n in ast.walk(ast.parse("\n".join(lines))) if isinstance(n, ast.stmt))
        statements += ["\n".join(lines[n.lineno - 1 : n.end_lineno][:12]) for n in nodes]
    for statement in rng.choices(statements, k=3000):
        words = re.findall(r"\w+|\s|.", textwrap.dedent(statement))
        words[rng.randrange(len(words))] = rng.choice([" ", rng.choice(BITS), rng.choice(words)])
        texts.append("".join(words))
    expected = list(map(by_python, texts))
    assert 500 < sum(expected) < 2500
    assert are_parsable(pl.Series(texts)).tolist() == expected


def test_python_is_spared_what_ruff_passes(monkeypatch):
    asked = []
    monkeypatch.setattr(python_syntax, "_parses", lambda text: bool(asked.append(text)))
    assert are_parsable(pl.Series([SOUND, "x = (", SOUND])).tolist() == [True, False, True]
    assert asked == ["x = ("]


@pytest.mark.parametrize("script", ["exit 2", "echo []", "kill -9 $$"])
def test_a_ruff_that_fails_or_checks_nothing_changes_no_verdict(tmp_path, monkeypatch, script):
    (program := tmp_path / "ruff").write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setattr(python_syntax, "find_ruff_bin", lambda: str(program))
    assert are_parsable(pl.Series([SOUND, "x = ("])).tolist() == [True, False]
