"""`corpus sql`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from corpus_assets.cli.arguments import DEFAULT_DATA, AsJson, DataDir, Overrides, RecipePath
from corpus_assets.cli.terminal import print_json, print_table, say
from corpus_assets.errors import RecipeError
from corpus_assets.wording import counted, number, shorten

if TYPE_CHECKING:
    from corpus_assets.reports.queries.sql import Query

SHOWN = 100
CELL = 80  # characters


def sql(
    recipe: RecipePath = None,
    query: Annotated[
        str, typer.Option(metavar="SQL", help="A SELECT over the table `documents`.")
    ] = "",
    output: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write all rows, unredacted, to a .parquet or .jsonl."),
    ] = None,
    overrides: Overrides = None,
    data: DataDir = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Query every row that the last build read, with its fate and scores."""
    if not query.strip():
        raise RecipeError(
            'Give a query, as in --query "SELECT fate, count(*) FROM documents GROUP BY fate".'
        )
    from corpus_assets.pipeline.project import open_project
    from corpus_assets.reports.finished_build import FinishedBuild
    from corpus_assets.reports.queries.sql import Query, require_writable
    from corpus_assets.reports.queries.table import scan_build

    table = scan_build(FinishedBuild(open_project(recipe, data, overrides=overrides)))
    if output:
        require_writable(output.expanduser(), table)
    asked = Query(table, query)
    if output:
        rows = asked.write(output.expanduser())
        if as_json:
            print_json({"output": str(output), "rows": rows})
        else:
            say(f"Wrote {counted(rows, 'row')} to {output}.")
    elif as_json:
        _print_list(asked)
    else:
        _print_table(asked)


def _print_list(query: "Query") -> None:
    """A batch at a time, since the list may not fit in memory."""
    from corpus_assets.reports.queries.display import displayed

    lead = "["
    for batch in query.batches():
        for row in displayed(batch):
            print(f"{lead}\n  {json.dumps(row)}", end="")
            lead = ","
    print("[]" if lead == "[" else "\n]")


def _print_table(query: "Query") -> None:
    from corpus_assets.reports.queries.display import displayed

    first = query.head(SHOWN + 1)
    rows = [[_cell(value) for value in row.values()] for row in displayed(first[:SHOWN])]
    align = "".join(">" if kind.is_numeric() else "<" for kind in first.dtypes)
    print_table(first.columns, rows, align)
    if len(first) > SHOWN:
        say((f"These are the first {SHOWN} rows. --json and --output give them all.", "dim"))
    elif not rows:
        say(("No rows.", "dim"))


def _cell(value: Any) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{value:,}" if isinstance(value, int) else number(value, 6)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return shorten(text, CELL, CELL)
