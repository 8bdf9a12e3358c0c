"""`corpus verify`."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from corpus_assets.cli.arguments import DEFAULT_DATA, AsJson, DataDir, PackDir
from corpus_assets.cli.terminal import print_json, say
from corpus_assets.errors import DataError, RecipeError
from corpus_assets.packs.bucket import url_of
from corpus_assets.wording import RESTORE, counted, listed, size

SHOWN = 20
ADVICE = "Copy it again, or build it again: `corpus build` mends a recipe's latest packs."
IN_A_BUCKET = " In a bucket, add --force --select pack."

log = logging.getLogger(__name__)


def verify(
    pack: PackDir,
    absent: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A recipe's .forget file, whose documents must not be in it."
        ),
    ] = None,
    data: DataDir = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Check a pack against its manifest. Exit status 1 if anything is wrong."""
    from corpus_assets.forgetting.marks import Marks
    from corpus_assets.formats.install import distrust
    from corpus_assets.packs.pack import Pack
    from corpus_assets.reports.verify.pack import verify_pack

    marks = Marks.read([absent] if absent else [])
    if absent and not marks:
        raise RecipeError(
            f'{absent} is missing or empty. "corpus forget" writes it beside the recipe.'
        )
    result = verify_pack(pack, marks)
    is_damaged = any(problem.check != "absent" for problem in result.problems)
    if is_damaged and not url_of(pack):
        # So that the next build mends it, even where the damage shows in no `stat`.
        given = Path(pack).resolve()
        for home in (given, *given.parents[:2]):
            distrust(home)
    if result.unlisted:
        log.warning("The manifest does not list %s.", listed(result.unlisted))
    if as_json:
        print_json({"ok": not result.problems, **asdict(result)})
    elif not result.problems:
        say((f"Pack {result.id} is whole.", "bold green"))
        say(f"{counted(result.files, 'file')}, {size(result.bytes)}: every hash matches.", indent=2)
        held = f"{counted(result.documents, 'document')}, {counted(result.tokens, 'token')}"
        say(f"{held}: the shards agree with their spans and with the totals.", indent=2)
        say("The ledger balances, and no document lies in two splits.", indent=2)
        if absent:
            say(f"No document of {absent.name} is in it, and no copy of one.", indent=2)
    if result.problems and result.id is None:
        raise DataError(result.problems[0].message)
    if problems := result.problems:
        lines = [f"{pack} has {counted(len(problems), 'problem')}:"]
        lines += [f"  {problem.file} {problem.message}." for problem in problems[:SHOWN]]
        lines += ["  --json lists the rest."] if problems[SHOWN:] else []
        if not is_damaged:
            raise DataError(
                "\n".join([*lines, 'Run "corpus forget" for its recipe, or delete it.'])
            )
        grew = Pack.open(pack).manifest.history
        advice = f"A build does not write a grown pack's old shards again. {RESTORE}"
        raise DataError(
            "\n".join([*lines, advice if grew else ADVICE + IN_A_BUCKET * bool(url_of(pack))])
        )
