"""The user's own function, called with a polars frame of a few MB of documents at a time."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, JsonValue, PrivateAttr

from corpus_assets.cleaning.editing import (
    ALL_STRINGS,
    edit_turns,
    find_asides,
    rejoin,
    turn_counts,
    with_asides,
    with_column,
)
from corpus_assets.cleaning.step import Rule, Step, StepResult
from corpus_assets.errors import DataError
from corpus_assets.recipe.sections.rows import RowOptions
from corpus_assets.recipe.user_code import FunctionName, UserFunction, find_function
from corpus_assets.recipe.values import Strings
from corpus_assets.schemas.documents import TEXT
from corpus_assets.schemas.frame import as_frame

ANSWERS = ("keep", "score", "text")
TO_STORE = 'To store a number for each document, declare the function under "scorers"'


class CallStep(Step):
    """Judges or edits documents with the user's own function over a polars frame."""

    shorthand = "function"

    function: FunctionName
    """`module:function`, found beside the recipe or installed. It returns, for each row, whether
    to keep it, a score, or a new text; or else the frame, filtered or with its `text` changed."""
    min: float | None = None
    """The lowest score to keep."""
    max: float | None = None
    """The highest score to keep."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for the function."""
    depends: Strings = Field(default_factory=list)
    """Files or folders that the function reads. A change to one cleans the source again."""

    _found: UserFunction = PrivateAttr()

    def bind(self, base: Path, source: RowOptions) -> Self:
        bound = self.model_copy()
        bound._found = find_function(self.function, base, "clean", self.depends)
        return bound

    def depends_on(self) -> object:
        return self._found.digest

    def apply(self, documents: pa.Table) -> StepResult:
        given = as_frame(documents)
        answer, unused = self._ask(given)
        result = self._act_on(answer, documents, given)
        if not unused:
            return result
        for name in (name for name in unused if given.schema.get(name) == pl.String):
            raise self._fault(
                f'changed the column "{name}", but a step edits the text alone, so the pack would '
                'hold the old values. Leave the column as it is, or take it out of "keep"'
            )
        names = ", ".join(f'"{name}"' for name in unused)
        warning = (
            f'What "{self.function}" returned in {names} is discarded: a cleaning step only drops '
            f"documents or edits their text. {TO_STORE}."
        )
        return replace(result, warnings=[warning])

    def _act_on(self, answer: pl.DataFrame, documents: pa.Table, given: pl.DataFrame) -> StepResult:
        name = self.function.partition(":")[2]
        rules = [Rule(name, ~answer["keep"].to_numpy())]
        if "score" in answer.columns:
            scores = answer["score"].cast(pl.Float64).to_numpy()
            rules += [
                replace(rule, name=f"{name}_{rule.name}")
                for rule in self.limits({"min": scores, "max": scores})
            ]
        if "text" not in answer.columns:
            return StepResult(rules)
        texts = answer["text"].fill_null("").zip_with(answer["keep"], given["text"])
        if texts.equals(given["text"]):
            return StepResult(rules)
        if documents["segments"].null_count == documents.num_rows:
            return StepResult(rules, with_column(documents, "text", _arrow(texts)))
        return StepResult(rules, self._edit_turns(documents, given, answer["keep"]))

    def _edit_turns(self, documents: pa.Table, given: pl.DataFrame, kept: pl.Series) -> pa.Table:
        """A joined text cannot be cut back into turns, so ask again, with a row for each turn.

        Reasoning, and the strings of calls and tool definitions, follow as rows of their own.
        """
        counts, asides = turn_counts(documents["segments"]), find_asides(documents, ALL_STRINGS)
        owners = np.append(np.repeat(np.arange(len(given)), counts), np.array(asides.rows, int))
        flat = documents["segments"].combine_chunks().flatten()
        texts, roles = (
            pl.Series(pa.concat_arrays([pc.fill_null(flat.field(name), ""), pa.array(more, TEXT)]))
            for name, more in (("text", asides.texts), ("role", asides.kinds))
        )
        turns = given[owners].with_columns(
            row=pl.int_range(pl.len(), dtype=pl.UInt32), text=texts, role=roles
        )
        answer, _ = self._ask(turns, judging=False)
        if "text" not in answer.columns or (answer["text"].is_null() & kept[owners]).any():
            raise self._fault(
                "edits chats or pairs, so it is also called with a row for each turn, and must "
                "return a text for each. Filter in one function and edit in another"
            )
        texts = answer["text"].fill_null("")
        edited = edit_turns(documents, text=lambda _: _arrow(texts[: len(flat)]))
        return rejoin(with_asides(edited, ALL_STRINGS, texts[len(flat) :].to_list()))

    def _ask(self, given: pl.DataFrame, judging: bool = True) -> tuple[pl.DataFrame, list[str]]:
        """The answer for each given row, in order: `keep`, and perhaps `score` and `text`.

        Beside it are the names of the other columns that the function added or changed.
        """
        with self._found.running() as function:
            try:
                returned = function(given.clone(), **self.arguments)
                if isinstance(returned, pl.Expr):
                    returned = given.with_columns(returned.alias("\0"))["\0"]
                elif isinstance(returned, pl.LazyFrame):
                    returned = returned.collect()
                elif isinstance(returned, list | tuple | np.ndarray):
                    returned = pl.Series(returned, strict=False)
            except (Exception, SystemExit) as error:
                raise self._found.failure(error) from error
        answer = self._as_frame(returned, given)
        unused = _unused(returned, given, answer) if isinstance(returned, pl.DataFrame) else []
        if "keep" not in answer.columns:
            answer = answer.with_columns(keep=pl.lit(True))
        answer = given.select("row").join(answer, on="row", how="left", maintain_order="left")
        answer = answer.with_columns(pl.col("keep").fill_null(False))
        if judging:
            self._check_scores(answer)
        return answer, unused

    def _as_frame(self, returned: Any, given: pl.DataFrame) -> pl.DataFrame:
        if isinstance(returned, pl.Series):
            kind = returned.dtype
            name = "text" if kind == pl.String else "score" if kind.is_numeric() else "keep"
            returned = returned.to_frame(name)
        if not isinstance(returned, pl.DataFrame):
            raise self._fault(
                f"returned {type(returned).__name__}. Return a polars Series, expression or "
                "frame, a list or a numpy array"
            )
        if "row" not in returned.columns:
            if len(returned) != len(given):
                raise self._fault(
                    f"returned {len(returned):,} rows for {len(given):,}. Return one for each, "
                    'or leave the column "row" in the frame'
                )
            if not set(ANSWERS) & set(returned.columns):
                raise self._fault(f"returned none of the columns {', '.join(ANSWERS)}. {TO_STORE}")
            returned = returned.with_columns(given["row"])
        rows = returned["row"].cast(pl.UInt32, strict=False)
        if rows.is_duplicated().any() or rows.has_nulls() or (rows >= len(given)).any():
            raise self._fault('added rows, or changed the column "row"')
        # A kept column may be named "keep" or "score" too. Handed back, it is no answer by itself.
        bounded = self.min is not None or self.max is not None
        names = [name for name in ANSWERS if name in returned.columns]
        if "keep" in names and "keep" in given.columns:
            names = [name for name in names if name != "keep"]
        if "score" in names and "score" in given.columns and not bounded:
            names = [name for name in names if name != "score"]
        for name in names:
            kind = returned[name].dtype
            fits = {
                "keep": kind == pl.Boolean,
                "score": kind.is_numeric(),
                "text": kind == pl.String,
            }
            if not fits[name]:
                raise self._fault(f'returned {kind} for "{name}"')
        return pl.DataFrame([rows, *(returned[name] for name in names)])

    def _check_scores(self, answer: pl.DataFrame) -> None:
        bounded = self.min is not None or self.max is not None
        if bounded and "score" not in answer.columns:
            raise self._fault('returned no scores for "min" or "max" to bound')
        if "score" in answer.columns:
            if not bounded:
                raise self._fault(
                    f'returned scores. Say which to keep, with "min" or "max". {TO_STORE}'
                )
            if answer.filter("keep")["score"].cast(pl.Float64).fill_nan(None).has_nulls():
                raise self._fault("returned a null or NaN score. Give each row a number")

    def _fault(self, what: str) -> DataError:
        return DataError(f'"{self.function}" {what}.', "clean")


def _unused(returned: pl.DataFrame, given: pl.DataFrame, answer: pl.DataFrame) -> list[str]:
    return [
        name
        for name in returned.columns
        if name not in answer.columns
        and (name not in given.columns or not returned[name].equals(given[name][answer["row"]]))
    ]


def _arrow(texts: pl.Series) -> pa.Array:
    return texts.rechunk().to_arrow().cast(TEXT)
