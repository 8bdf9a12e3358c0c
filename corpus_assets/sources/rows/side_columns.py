"""The columns beside a chat's turns that change what it means, though no option names them.

Those that have one meaning are read: tools, the template's variables and media. Those that could
mean something else stop the build until the recipe names them.
"""

from typing import Any, NamedTuple

import pyarrow as pa

from corpus_assets.recipe.sections.encoding import NOT_VARIABLES
from corpus_assets.recipe.sections.rows import LABELS, RowOptions, Turn
from corpus_assets.sources.pieces import IfPresent
from corpus_assets.sources.rows import cells
from corpus_assets.sources.rows.chat_turn import MEDIA_KEYS, BadChat
from corpus_assets.sources.rows.templates import template_columns

TOOLS = ("tools", "functions")
VARIABLES = "chat_template_kwargs"
SYSTEM = ("system", "system_prompt", "system_instruction", "systemInstruction")
PROMPTS = ("prompt", "question", "instruction")


def entries_of(given: Any) -> list[Any]:
    """List the columns, templates, turns or calls that an option names."""
    return given if isinstance(given, list) else [given]


def side_columns(options: RowOptions) -> list[IfPresent]:
    """Name the columns to look at, less those for which the recipe has a use of its own."""
    if not (options.fields.has_turns and options.is_trained_on):
        return []
    entries = [each for given in options.content.values() for each in entries_of(given)]
    columns = [each for each in entries if isinstance(each, str) and "{" not in each]
    templates = [each.content if isinstance(each, Turn) else each for each in entries]
    written = [c for each in templates if isinstance(each, str) for c in template_columns(each)]
    is_judged = options.messages or options.completion
    names = [name for name in LABELS if is_judged and name not in options.tested]
    names += TOOLS if options.tools is None else ()
    names += PROMPTS if options.chosen and not options.prompt else ()
    # A recipe that spells out every turn has made its choice.
    opening = entries_of(next(iter(options.content.values())))
    names += SYSTEM if any(each in columns for each in opening) else ()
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

    def doubt(self, segments: list[dict[str, Any]], key: str) -> str | None:
        """Say what the recipe must settle before this row can be trained on."""
        has_system = any(str(each["role"]).endswith("system") for each in segments)
        for name, value in self.values.items():
            if name in PROMPTS and segments[0]["role"] == "prompt":  # as a string
                asked, whole = str(value).strip(), segments[0]["text"] + segments[1]["text"]
                if asked not in whole:
                    return (
                        f'has a column "{name}" that its answers do not begin with. Set '
                        f'"prompt: {name}", or leave it out with "keep: [{name}]".'
                    )
            if name in LABELS and (bad := str(value).lower()) in ("false", "0"):
                good = "1" if bad == "0" else "true"
                return (
                    f'has "{name}: {bad}", which marks a bad answer in preference data. Leave such '
                    f'rows out with "where: {name} = {good}", or take all with "keep: [{name}]".'
                )
            if name in SYSTEM and not has_system and value and str(value).strip():
                return (
                    f'has a column "{name}" that is not among its turns. Make it the first turn '
                    f"with '{key}: [{{role: system, content: \"{{{name}}}\"}}, COLUMN]', or "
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
