"""A round of asking: all the questions that a build has come to, counted before any is sent.

They go out as one stream for each model, so no slot idles at the end of a file or a shard.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

from corpus_assets.errors import DataError
from corpus_assets.recipe.sections.models import ModelOptions
from corpus_assets.store.data_folder import DataFolder
from corpus_assets.wording import compact, counted

if TYPE_CHECKING:
    from corpus_assets.asking.sheet import Sheet

SAVE_EVERY = 2.0
FIRST_NEWS, RAREST_NEWS = 4.0, 60.0  # seconds

log = logging.getLogger(__name__)


class Questions(NamedTuple):
    """Stands for a task's work, which is to get the answers to the questions in `folder`."""

    data: DataFolder
    name: str  # the model's, in the recipe
    model: ModelOptions
    folder: Path


@contextmanager
def sheets_of(asked: Sequence[Questions], scratch: Path) -> Iterator[dict[str, "Sheet"]]:
    """Look the questions up in the cache, and give a sheet for each model. Nothing is sent."""
    from corpus_assets.asking.sheet import Sheet

    scratch.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=scratch) as aside, ExitStack() as stack:
        sheets = {}
        for name, first in {each.name: each for each in asked}.items():
            folders = [each.folder for each in asked if each.name == name]
            sheet = Sheet(first.data, first.model, folders, Path(aside, name))
            sheets[name] = stack.enter_context(closing(sheet))
        yield sheets


def fill_in(
    sheets: dict[str, "Sheet"], spent: Counter[str], progress: Callable[[str, int, int], None]
) -> None:
    """Ask for what the sheets lack. `spent` counts each model's answers in this build."""
    if not (sheets := {name: sheet for name, sheet in sheets.items() if sheet.lacking}):
        return
    for name, sheet in sheets.items():
        if (total := spent[name] + sheet.lacking) > (limit := sheet.model.max_requests):
            after = f" after the {spent[name]:,} of this build" if spent[name] else ""
            raise DataError(
                f'The model "{name}" would get {counted(sheet.lacking, "request")}{after}, with '
                f'about {compact(sheet.lacking_tokens)} tokens of prompts, and "max_requests" is '
                f"{limit:,}. None of them was sent. Allow them with --set models.{name}."
                f'max_requests={total}, or ask less, with "distill", "where" or "limit".'
            )
    spent.update({name: sheet.lacking for name, sheet in sheets.items()})
    _ask(sheets, progress)


def _ask(sheets: dict[str, "Sheet"], progress: Callable[[str, int, int], None]) -> None:
    """Ask on another thread, while this one saves, reports and hears Ctrl-C."""
    import asyncio

    from corpus_assets.asking.client import Client

    clients = [(Client(name, sheet.model), sheet) for name, sheet in sheets.items()]

    async def ask_all() -> None:
        stop: asyncio.Future[BaseException] = loop.create_future()
        await asyncio.gather(*(c.ask(sheet.unanswered(), sheet.keep, stop) for c, sheet in clients))
        if stop.done():
            raise stop.result()

    for name, sheet in sheets.items():
        tokens, cached = compact(sheet.lacking_tokens), f"{sheet.cached:,}"
        requests = counted(sheet.lacking, "request")
        log.info("Asking %s: %s of about %s tokens, and %s cached.", name, requests, tokens, cached)
        progress(f"answers of {name}", sheet.lacking, 0)
    started, due, shown = time.monotonic(), FIRST_NEWS, Counter[str]()
    with closing(asyncio.new_event_loop()) as loop, ThreadPoolExecutor(1) as thread:
        task = loop.create_task(ask_all())
        asking = thread.submit(loop.run_until_complete, task)
        try:
            is_over = False
            while not is_over:
                is_over = bool(wait([asking], SAVE_EVERY).done)
                seconds = time.monotonic() - started
                for name, sheet in sheets.items():
                    sheet.journal.save()
                    news = sheet.answered - shown[name]
                    shown[name] += news
                    progress(f"answers of {name}", 0, news)
                    if sheet.answered and (is_over or seconds >= due):
                        log.info("%s: %s.", name, _standing(sheet, seconds, is_over))
                if seconds >= due:
                    due += min(due, RAREST_NEWS)
        finally:
            loop.call_soon_threadsafe(task.cancel)
        asking.result()


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _standing(sheet: "Sheet", seconds: float, is_over: bool) -> str:
    left = seconds * (sheet.lacking / sheet.answered - 1)
    return (
        f"{sheet.answered:,} of {counted(sheet.lacking, 'request')}, {compact(sheet.tokens_in)} "
        f"tokens in and {compact(sheet.tokens_out)} out, "
        + (f"in {_duration(seconds)}" if is_over else f"about {_duration(left)} left")
    )
