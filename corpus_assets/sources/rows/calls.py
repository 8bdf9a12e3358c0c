"""`{call: "module:function"}`: the recipe's own Python, as part of the fingerprint."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, ClassVar

from corpus_assets.errors import DataError
from corpus_assets.recipe.sections.rows import Call, RowOptions
from corpus_assets.recipe.user_code import UserFunction, find_function
from corpus_assets.sources.pieces import Rows
from corpus_assets.sources.rows import cells


class BoundRows(RowOptions):
    def settings(self) -> dict[str, Any]:
        calls = [each for each in self.content.values() if isinstance(each, Call)]
        code = " ".join(each._function.digest for each in calls)
        return super().settings() | ({"code": code} if calls else {})


class BenchmarkRows(BoundRows):
    """No item is dropped or refused for what would make it unfit to train on."""

    is_trained_on: ClassVar[bool] = False

    def settings(self) -> dict[str, Any]:
        return super().settings() | ({"is_trained_on": False} if self.fields.has_turns else {})


def bind(options: RowOptions, base: Path, kind: type[BoundRows] = BoundRows) -> RowOptions:
    """The row options alone, with the code that they call. `base` is the recipe's folder."""
    values = {name: getattr(options, name) for name in RowOptions.model_fields}
    for option, value in values.items():
        if isinstance(value, Call):
            values[option] = value.model_copy()
            values[option]._function = find_function(value.call, base, option, value.depends)
    return kind.model_construct(**values)


def place_of(rows: Rows, row: int) -> str:
    record = rows.records[row]
    return f"{rows.files[row]}{f':{record}' if record else ''}"


def call_on_rows(rows: Rows, call: Call, kinds: tuple[type, ...]) -> list[Any]:
    """What the function returns for each row: one of `kinds`, or None."""
    if call.columns:
        values = zip(*(cells.as_values(rows.table[name]) for name in call.columns), strict=True)
        given = [dict(zip(call.columns, row, strict=True)) for row in values]
    else:
        given = cells.as_values(rows.table[cells.WHOLE_ROW])
    found: UserFunction = call._function
    results: list[Any] = []

    # Standard output is kept for `--json`.
    with redirect_stdout(sys.stderr), found.running() as function:
        for row in given:
            try:
                result = function(row)
            except (Exception, SystemExit) as error:
                raise DataError(
                    f"{place_of(rows, len(results))}: {found.failure(error)}", found.option
                ) from error
            if result is not None and not isinstance(result, kinds):
                raise DataError(
                    f'{place_of(rows, len(results))}: "{call.call}" returned '
                    f"{type(result).__name__}. It must return {kinds[0].__name__}, or None for a "
                    "row to leave out.",
                    found.option,
                )
            results.append(result)
    return results
