"""Trying again, with back-off, when a server or the network fails in a way that may pass."""

import logging
import re
import threading
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

from corpus_assets.errors import DataError

ATTEMPTS = 6
FIRST_WAIT = 0.5  # seconds, doubled each time: 15 s in all
LONGEST_WAIT = 330.0  # that a server may ask for; the Hub counts requests over five minutes
GIVEN_UP_FOR = 60.0
THROTTLED_WAITS = (1.0, 2.0, 4.0, 8.0, *[15.0] * 240)  # an hour in all

T = TypeVar("T")
log = logging.getLogger(__name__)

# Once a server has failed for good, each of a thousand more pieces must not wait out its own tries.
_given_up: dict[str, float] = {}
_one_at_a_time = threading.Lock()


class Unreachable(DataError):
    """Every try has failed, but a later build may succeed."""


class TransientError(Exception):
    """A failure that another try may get past. The message is its cause, as a phrase."""

    def __init__(self, cause: str, wait: float = 0) -> None:
        super().__init__(cause)
        self.wait = wait


class Disconnected(TransientError):
    """No whole answer came."""


class Throttled(TransientError):
    """Common Crawl is under load. It asks for a great many tries, and for at most one a second."""


def said(status: int, headers: Mapping[str, str]) -> str:
    """The status, with the server's own words where it has any."""
    words = "".join(filter(str.isprintable, headers.get("x-error-message", "")))
    return f"HTTP {status}: {words[:300].rstrip('.')}" if words else f"HTTP {status}"


def raise_if_passing(status: int, headers: Mapping[str, str]) -> None:
    if status in (408, 429) or status >= 500:
        waits = [float(asked) for asked in re.findall(r"^\d+$", headers.get("retry-after", ""))]
        if status == 429:
            # The seconds until the limit is reset are rounded down, to 0 at the end.
            resets = re.findall(r"\bt\s*=\s*(\d+)", headers.get("ratelimit", ""))
            waits += [float(reset) + 1 for reset in resets]
        raise TransientError(said(status, headers), min(max(waits, default=0), LONGEST_WAIT))


def with_retries(server: str, what: str, attempt: Callable[[], T]) -> T:
    is_down = time.monotonic() < _given_up.get(server, 0)
    tries = throttled = 0
    while True:
        try:
            result = attempt()
        except Throttled as failure:
            if is_down or throttled == len(THROTTLED_WAITS):
                _given_up[server] = time.monotonic() + GIVEN_UP_FOR
                raise Unreachable(
                    f"{what} could not be fetched: Common Crawl has been throttling requests for "
                    f"an hour ({failure}). What was finished is kept: build again later, or with "
                    "fewer --workers. https://status.commoncrawl.org shows its load."
                ) from None
            if throttled % 20 == 3:
                log.warning("Common Crawl is throttling requests (%s). Trying on.", failure)
            with _one_at_a_time:
                time.sleep(THROTTLED_WAITS[0])
            time.sleep(THROTTLED_WAITS[throttled] - THROTTLED_WAITS[0])
            throttled += 1
        except TransientError as failure:
            tries += 1
            if is_down or tries == ATTEMPTS:
                _given_up[server] = time.monotonic() + GIVEN_UP_FOR
                raise Unreachable(
                    f"{what} could not be fetched from {server}, even on trying again: {failure}. "
                    "What was finished is kept: check the network, and build again."
                ) from None
            wait = max(FIRST_WAIT * 2 ** (tries - 1), failure.wait)
            if wait >= 4:
                log.warning("%s: %s. Trying again in %.0f s.", server, failure, wait)
            time.sleep(wait)
        else:
            _given_up.pop(server, None)
            return result
