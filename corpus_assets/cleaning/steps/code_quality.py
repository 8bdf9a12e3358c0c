"""Rules for source code, after those of The Stack (Kocetkov et al. 2022, arXiv:2211.15533).

The text rules run on whole batches. Only the `.py` and `.json` files that pass them are parsed,
which is most of the cost. Nothing is ever run.
"""

import json
import sys
from typing import ClassVar

import numpy as np
import polars as pl
import pyarrow as pa

from corpus_assets.cleaning.python_syntax import are_parsable
from corpus_assets.cleaning.step import About, Rule, Step, StepResult
from corpus_assets.recipe.values import Count, Fraction
from corpus_assets.text.buffers import Bytes, Flags, Numbers, Offsets, string_buffers
from corpus_assets.text.kernel import kernel
from corpus_assets.text.scan import LOWER_CASE, between, is_lower

HEADER_LINES = 10
GENERATED = (
    r"(?im)@generated\b|^\W*(?:code generated .* do not edit"
    r"|(?:this|the following) (?:\w+ ){0,2}(?:is|was|has been) "
    r"(?:auto-?|automatically |machine[- ])?generated\b"
    r"|(?:auto-?|automatically |machine[- ])generated\b"
    r"|generated (?:automatically|by)\b)"
    r"|generated\b.{0,120}\bdo not (?:edit|modify)|do not (?:edit|modify)\b.{0,120}\bgenerated"
)
# Base64 in runs that may be wrapped, quoted or indented; hex bytes; escaped bytes; the lines
# of xxd and hexdump.
ENCODED = (
    r"""(?:[A-Za-z0-9+/]{60,}={0,2}(?:\\n)?[\s"'\\,+#*]*b?["']?)+"""
    r"|(?m:^[0-9a-fA-F]{6,16}:? +(?:[0-9a-fA-F]{2,4} {1,2}){8,16}[ -~]*)"
    r"|(?:\b(?:0x)?[0-9a-fA-F]{2,8}\b[,:\s]+){16,}"
    r"|(?:\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}){8,}"
)


class CodeQuality(Step):
    """Drops code files that are tiny, minified, encoded, generated or broken."""

    version = 2
    rules: ClassVar = {
        "min_characters": About("How long the file is.", "characters"),
        "max_line_length": About(
            "How long its longest line is. Minified code has long lines.", "characters"
        ),
        "max_mean_line_length": About("How long its lines are on average.", "characters a line"),
        "min_alphanumeric": About(
            "How much of it is letters, digits and white space.", "share of characters"
        ),
        "max_encoded": About(
            "How much of it is Base64, hex or escaped bytes.", "share of characters"
        ),
        "generated": About("Its first lines say that a program wrote it."),
        "syntax": About("It is a .py or .json file that Python cannot parse."),
    }

    min_characters: Count = 64
    """The shortest file."""
    max_line_length: Count = 1000
    """The longest line. Markdown is exempt."""
    max_mean_line_length: float = 120
    """The longest mean line. Markdown is exempt."""
    min_alphanumeric: Fraction = 0.55
    """The smallest share of characters that are letters, digits or white space."""
    max_encoded: Fraction = 0.5
    """The largest share of characters in Base64, hex or escaped bytes."""
    generated: bool = True
    """Drop files whose first lines say that they are generated."""
    syntax: bool = True
    """Drop `.py` and `.json` files that the running Python cannot parse."""

    def depends_on(self) -> object:
        return list(sys.version_info[:2])

    def apply(self, documents: pa.Table) -> StepResult:
        files = pl.DataFrame(documents.select(["text", "path"]))
        found = _measure(files.with_columns(marks=_ascii_marks(*string_buffers(documents["text"]))))
        rules = [
            Rule.at_least("min_characters", found["characters"].to_numpy(), self.min_characters),
            Rule.at_most("max_line_length", found["longest"].to_numpy(), self.max_line_length),
            Rule.at_most(
                "max_mean_line_length", found["mean"].to_numpy(), self.max_mean_line_length
            ),
            Rule.at_least("min_alphanumeric", found["plain"].to_numpy(), self.min_alphanumeric),
            Rule.at_most("max_encoded", found["encoded"].to_numpy(), self.max_encoded),
        ]
        if self.generated:
            rules.append(Rule("generated", found["generated"].to_numpy()))
        if self.syntax:
            broken = np.zeros(len(found), bool)
            passing = ~np.any([rule.fails for rule in rules], axis=0)
            for extension, judge in (("py", are_parsable), ("json", _are_json)):
                rows = np.flatnonzero(passing & (found["extension"] == extension).to_numpy())
                broken[rows] = ~judge(files["text"].gather(rows).str.strip_prefix("\ufeff"))
            rules.append(Rule("syntax", broken))
        return StepResult(rules)


@kernel
def _ascii_marks(data: Bytes, offsets: Offsets) -> Numbers:
    """Code has so many that a pattern is slow to count them."""
    marks = np.zeros(len(offsets) - 1, np.int64)
    for row in range(len(marks)):
        text, count = data[offsets[row] : offsets[row + 1]], 0
        for at in range(len(text)):
            byte = text[at]
            is_word = is_lower(byte | LOWER_CASE) | between(byte, 0x30, 0x39)
            count += (byte < 0x80) & (not (is_word | between(byte, 0x09, 0x0D) | (byte == 0x20)))
        marks[row] = count
    return marks


def _measure(files: pl.DataFrame) -> pl.DataFrame:
    text = pl.col("text")
    size = text.str.len_chars()
    extension = pl.col("path").str.to_lowercase().str.extract(r"\.(\w+)$").fill_null("")
    is_code = ~extension.is_in(["md", "markdown", "mdx"])
    lines = text.str.strip_suffix("\n").str.split("\n")
    lengths = lines.list.eval(pl.element().str.strip_suffix("\r").str.len_chars())
    header = text.str.extract(rf"\A((?:[^\n]*\n?){{{HEADER_LINES}}})")
    other_marks = text.str.count_matches(r"[^\x00-\x7f\p{L}\p{N}\p{M}\s]")
    measured = files.lazy().select(
        extension=extension,
        characters=size,
        longest=pl.when(is_code).then(lengths.list.max().cast(pl.Float64)),
        mean=pl.when(is_code).then(lengths.list.mean()),
        plain=1 - (pl.col("marks") + other_marks) / size,
        encoded=1 - text.str.replace_all(f"(?-u:{ENCODED})", "").str.len_chars() / size,
        generated=header.str.contains(GENERATED),
    )
    return measured.collect()


def _are_json(texts: pl.Series) -> Flags:
    return np.fromiter(map(_is_json, texts), bool, len(texts))


def _is_json(text: str) -> bool:
    try:
        json.loads(text, parse_int=str)
    except (ValueError, RecursionError, MemoryError):
        return False
    return True
