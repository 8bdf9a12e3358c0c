"""The `corpus` command. Exit status: 0 done; 1 the data or the machine; 2 the recipe or usage."""

import sys
import traceback
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Annotated

import typer

from corpus_assets.cli.terminal import show_messages
from corpus_assets.errors import CorpusError, require_local
from corpus_assets.pipeline.execution.start_up import on_roomy_stack
from corpus_assets.plugins import Plugins
from corpus_assets.wording import visible

COMMANDS: Plugins[Callable[..., None]] = Plugins("corpus_assets.cli.commands")


def _corpus(
    debug: Annotated[bool, typer.Option("--debug", help="Show a traceback with an error.")] = False,
) -> None:
    """One recipe to cleaned, deduplicated, tokenized and packed training shards."""


def _with_local_paths(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command, so that none of its paths may be a URL."""

    @wraps(command)
    def checked(**given: object) -> None:
        for name, value in given.items():
            for path in value if isinstance(value, list) else [value]:
                if isinstance(path, Path):
                    require_local(path, f'"{name.replace("_", "-")}"')
        command(**given)

    return checked


def application() -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_corpus)
    for name, command in COMMANDS.items():
        app.command(name)(_with_local_paths(command))
    return app


def main(arguments: list[str] | None = None) -> None:
    given = sys.argv[1:] if arguments is None else arguments
    show_messages()
    try:
        # `--debug` is taken here, so that it may stand anywhere.
        rest = [each for each in given if each != "--debug"]
        on_roomy_stack(partial(application(), rest, prog_name="corpus"))
    except Exception as error:
        if "--debug" in given:
            traceback.print_exception(error)
        print(f"Error: {visible(_message(error))}", file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, CorpusError) else 1)


def _message(error: Exception) -> str:
    if isinstance(error, CorpusError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"{type(error).__name__}: {error}. --debug shows the traceback."
