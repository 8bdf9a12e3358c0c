"""The columns beside a chat's turns that change what it means, though no option names them.

Those that have one meaning are read: tools, the template's variables and media. Those that could
mean something else stop the build until the recipe names them.
"""

from typing import Any, NamedTuple

import pyarrow as pa

from corpus_assets.recipe.sections.encoding import NOT_VARIABLES
from corpus_assets.recipe.sections.rows import RowOptions, Turn
from corpus_assets.recipe.sections.where import parse_condition
from corpus_assets.sources.pieces import IfPresent
from corpus_assets.sources.rows import cells
from corpus_assets.sources.rows.chat_turn import MEDIA_KEYS, BadChat
from corpus_assets.sources.rows.templates import template_columns

TOOLS = ("tools", "functions")
VARIABLES = "chat_template_kwargs"
SYSTEM = ("system", "system_prompt", "system_instruction", "systemInstruction")
LABELS = ("label", "kto_tag")


def side_columns(options: RowOptions) -> list[IfPresent]:
    """Name the columns to look at, less those for which the recipe has a use of its own."""
    if not (options.messages and options.is_trained_on):
        return []
    entries = options.messages if isinstance(options.messages, list) else [options.messages]
    columns = [each for each in entries if isinstance(each, str)]
    written = [
        c for each in entries if isinstance(each, Turn) for c in template_columns(each.content)
    ]
    tested = parse_condition(options.where).meta.root_names() if options.where else []
    names = [name for name in LABELS if name not in tested]
    names += TOOLS if options.tools is None else ()
    names += SYSTEM if columns else ()  # a recipe that spells out every turn has made its choice
    names = [VARIABLES, *(name for name in names if name not in options.keep)]
    names += MEDIA_KEYS if options.media != "strip" else ()
    return [IfPresent(name) for name in names if name not in (*columns, *written)]


class Beside(NamedTuple):
    """What one row holds in those columns."""

    values: dict[str, Any]

    @property
    def tools(self) -> Any:
        return next((self.values[name] for name in TOOLS if name in self.values), None)

    @property
    def media(self) -> set[str]:
        return {name for name in MEDIA_KEYS if self.values.get(name)}

    def variables(self) -> dict[str, Any]:
        given = self.values.get(VARIABLES) or {}
        if not isinstance(given, dict):
            raise BadChat(f'"{VARIABLES}" is not an object: {str(given)[:40]!r}')
        if taken := [name for name in NOT_VARIABLES if name != "tools" and given.get(name)]:
            raise BadChat(f'"{VARIABLES}" sets "{taken[0]}", which is not a variable')
        return {k: v for k, v in given.items() if k == "tools" or k not in NOT_VARIABLES}

    def doubt(self, has_system: bool) -> str | None:
        """Say what the recipe must settle before this row can be trained on."""
        for name, value in self.values.items():
            if name in LABELS and (bad := str(value).lower()) in ("false", "0"):
                good = "1" if bad == "0" else "true"
                return (
                    f'has "{name}: {bad}", which marks a bad answer in preference data. Leave such '
                    f'rows out with "where: {name} = {good}", or take all with "keep: [{name}]".'
                )
            if name in SYSTEM and not has_system and value and str(value).strip():
                return (
                    f'has a column "{name}" that is not among its turns. Make it the first turn '
                    f"with 'messages: [{{role: system, content: \"{{{name}}}\"}}, COLUMN]', or "
                    f'leave it out with "keep: [{name}]".'
                )
        return None


def read_beside(table: pa.Table, options: RowOptions) -> list[Beside]:
    rows = [Beside({}) for _ in range(len(table))]
    for name in side_columns(options):
        if name in table.column_names and table[name].null_count < len(table):
            for row, value in zip(rows, unpadded(table[name]), strict=True):
                if value is not None:
                    row.values[name] = cells.unpack(value)
    return rows


def unpadded(column: pa.ChunkedArray) -> list[Any]:
    """Return a column's values without the null keys that only other rows have."""
    values = cells.as_values(column)
    return list(map(cells.without_nulls, values)) if cells.is_padded(column) else values
