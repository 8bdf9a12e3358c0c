"""Calls in a process of their own, with limits on time and memory.

Parsers crash, or take quadratic time and memory on some files of a few KB, in native code that no
exception can interrupt. The process is a fork, so it starts in milliseconds with its libraries
loaded. It serves one thread, until `release`.
"""

import faulthandler
import gc
import os
import resource
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn, TypeVar

import psutil

from corpus_assets.errors import DataError

CPU_SECONDS = 60  # a last resort: the limits on a file's size keep it far below this
MEMORY_BYTES = 1 << 30
# What the limits and a crash end a process with. Any other signal came from outside.
_OF_LIMITS = (signal.SIGPROF, signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT)
_OF_CRASHES = (signal.SIGILL, signal.SIGTRAP, signal.SIGFPE)

T = TypeVar("T")


class OverLimit(Exception):
    pass


class _Child(threading.local):
    pid = 0
    pipe: "Connection[Any, Any]"


_child = _Child()


def call(seconds: float, function: Callable[..., T], *arguments: object) -> T:
    """`function(*arguments)`, within so many seconds of CPU time."""
    if not _child.pid:
        _child.pipe, theirs = Pipe()
        if not (pid := os.fork()):
            _serve(theirs)
        _child.pid = pid
        theirs.close()
    try:
        _child.pipe.send((seconds, function, arguments))
        result: T
        result, error = _child.pipe.recv()
    except (EOFError, ConnectionError):
        if -(status := _wait()) in (*_OF_LIMITS, *_OF_CRASHES):
            raise OverLimit from None
        raise DataError(
            f"The process that extracts text was ended (status {status}), perhaps for want of "
            "memory. Build again, with fewer workers if it happens again."
        ) from None
    except BaseException:
        release()  # or the next call would get this one's answer
        raise
    if isinstance(error, MemoryError):
        release()
        raise OverLimit
    if error:
        raise error
    return result


def renew() -> None:
    """Give a call its time again, from within it, as it goes on to the next part of a long file."""
    if signal.getitimer(signal.ITIMER_PROF)[0]:
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)


def release() -> None:
    """End this thread's process, if it has one."""
    if _child.pid:
        os.kill(_child.pid, signal.SIGKILL)
        _wait()


def _wait() -> int:
    pid, _child.pid = _child.pid, 0
    _child.pipe.close()
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _serve(pipe: "Connection[Any, Any]") -> NoReturn:
    try:
        gc.freeze()  # the parent's garbage is the parent's to finalize
        faulthandler.disable()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # a crash is told by the ledger
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        os.closerange(3, pipe.fileno())
        os.closerange(pipe.fileno() + 1, min(os.sysconf("SC_OPEN_MAX"), 1 << 16))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError, OSError):  # a lower limit is in force, or the system has none
            most = psutil.Process().memory_info().vms + MEMORY_BYTES
            resource.setrlimit(resource.RLIMIT_AS, (most, most))
        while True:
            seconds, function, arguments = pipe.recv()
            signal.setitimer(signal.ITIMER_PROF, seconds)
            answer: tuple[object, Exception | None]
            try:
                answer = function(*arguments), None
            except Exception as error:
                answer = None, error
            signal.setitimer(signal.ITIMER_PROF, 0)
            pipe.send(answer)
    finally:
        os._exit(1)
