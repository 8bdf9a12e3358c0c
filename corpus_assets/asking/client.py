"""Keeps a server's slots full of requests, and waits out its limits and its outages."""

import asyncio
import logging
import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import orjson

from corpus_assets.asking.cache import Record
from corpus_assets.asking.replies import Lasting, Passing, read_reply
from corpus_assets.asking.sheet import Question
from corpus_assets.errors import DataError
from corpus_assets.recipe.sections.models import ModelOptions
from corpus_assets.wording import visible

FIRST_WAIT, LONGEST_WAIT = 0.25, 30.0  # seconds, doubled from the one to the other
PATIENCE = 3600.0
PATIENCE_AT_FIRST = 30.0  # with a server that was never reached, whose URL may be wrong
WARN_EVERY = 60.0
# These answer with the model that they have loaded, whatever a request names.
HEEDLESS_OF_NAMES = ("llamacpp", "sglang")

log = logging.getLogger(__name__)


class Client:
    def __init__(self, name: str, model: ModelOptions) -> None:
        self._model, self._subject = model, f'The model "{name}" at {model.url}'
        self._key = os.environ.get(model.key_from, "").strip() if model.key_from else ""
        if model.key_from and not (self._key and self._key.isprintable() and self._key.isascii()):
            raise DataError(
                f'The model "{name}" takes its key from {model.key_from}, which is not set, or '
                "holds no key. Set that variable."
            )
        self._opening = orjson.dumps({"model": model.name, **model.options})[:-1] + b',"messages":'
        self._is_reached = self._is_checked = False
        self._check: asyncio.Task[None] | None = None
        self._answered = self._warned = self._resume = -WARN_EVERY

    async def ask(
        self,
        questions: Iterator[Question],
        keep: Callable[[Question, Record], None],
        stop: asyncio.Future[BaseException],
    ) -> None:
        """Ask until none is left or `stop` has a failure. Answers in flight then are still kept."""

        async def slot() -> None:
            try:
                while not stop.done() and (question := next(questions, None)):
                    if record := await self._answer(session, question, stop):
                        keep(question, record)
            except Exception as error:
                if not stop.done():
                    stop.set_result(error)

        url, headers = urlsplit(self._model.url), {"Content-Type": "application/json"}
        # Not aiohttp's `trust_env`, which would send a password from .netrc too.
        uses_proxy = url.scheme == "https" and not proxy_bypass(url.netloc)
        async with aiohttp.ClientSession(
            headers=headers | ({"Authorization": f"Bearer {self._key}"} if self._key else {}),
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=20, sock_read=PATIENCE / 2),
            proxy=getproxies().get("https") if uses_proxy else None,
        ) as session:
            await asyncio.gather(*(slot() for _ in range(self._model.concurrency)))

    async def _answer(
        self,
        session: aiohttp.ClientSession,
        question: Question,
        stop: asyncio.Future[BaseException],
    ) -> Record | None:
        since, wait, own = time.monotonic(), FIRST_WAIT, 0.0
        while True:
            while (pause := max(self._resume, own) - time.monotonic()) > 0 and not stop.done():
                await asyncio.wait([stop], timeout=pause)
            if stop.done():
                return None
            try:
                return await self._request(session, question)
            except (Lasting, aiohttp.ClientSSLError) as error:
                about = f"{self._subject} cannot be asked about {visible(question.doc_id)}"
                raise DataError(f"{about}: {_told(error)}.") from None
            except (Passing, aiohttp.ClientError, OSError) as error:
                cause, now = _told(error), time.monotonic()
            if cause.startswith("HTTP 429"):  # which is no fault of this prompt
                since = max(since, self._answered)
            if now - since > (PATIENCE if self._is_reached else PATIENCE_AT_FIRST):
                advice = "See that the server runs, and build again"
                if self._answered > since:
                    advice = "It answers others, so shorten this prompt, or leave the document out"
                raise DataError(
                    f"{self._subject} gave no answer about {visible(question.doc_id)} in "
                    f"{now - since:,.0f} s: {cause}. The answers so far are kept. {advice}."
                )
            if max(wait, self._resume - now) >= 2 and now - self._warned > WARN_EVERY:
                self._warned = now
                log.warning("%s: %s. Trying again.", self._subject, cause)
            own, wait = now + wait * random.uniform(0.5, 1), min(2 * wait, LONGEST_WAIT)

    async def _request(self, session: aiohttp.ClientSession, question: Question) -> Record:
        if not self._is_checked:
            if self._check is None or self._check.done():  # all slots wait for one check
                self._check = asyncio.create_task(self._check_name(session))
            await self._check
        url, body = f"{self._model.url}/chat/completions", self._opening + question.prompt + b"}"
        # A redirect would take the key and the text to another server.
        async with session.post(url, data=body, allow_redirects=False) as reply:
            content = await reply.read()
        if reply.status != 200:
            with suppress(ValueError):
                asked = min(float(reply.headers.get("Retry-After", 0)), PATIENCE / 4)
                self._resume = max(self._resume, time.monotonic() + asked)
        record = read_reply(reply.status, content, question.prompt, self._model.context, self._key)
        self._answered = time.monotonic()
        return record

    async def _check_name(self, session: aiohttp.ClientSession) -> None:
        """Stop before one model's answers are kept under another's name."""
        url, quickly = f"{self._model.url}/models", aiohttp.ClientTimeout(total=20)
        async with session.get(url, allow_redirects=False, timeout=quickly) as reply:
            self._is_reached, content = True, await reply.read()
        if reply.status == 503:
            raise Passing("HTTP 503: it is not ready")
        with suppress(ValueError, LookupError, TypeError):  # not every server lists its models
            listed = orjson.loads(content)["data"]
            names = [each["id"] for each in listed if each["owned_by"] in HEEDLESS_OF_NAMES]
            wanted = self._model.name.rpartition("/")[2].casefold()
            if names and not any(wanted in name.casefold() for name in names):
                has = ", ".join(f'"{name}"' for name in names)
                raise Lasting(f'it has no model "{self._model.name}". Set "name" to {has}')
        self._is_checked = True


def _told(error: Exception) -> str:
    return visible(str(error) or "the connection failed or timed out")
