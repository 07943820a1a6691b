"""How a process takes Ctrl+C and SIGTERM until a server has its own handlers. None shows a traceback."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

STOP = (signal.SIGINT, signal.SIGTERM)


def exit_on(*numbers: int, status: int = 0, clean_up: Callable[[], object] = lambda: None) -> None:
    """Not by KeyboardInterrupt, which a library that is being imported may swallow, print or turn into an error."""

    def leave(*_: object) -> None:
        try:
            clean_up()
            sys.stdout.flush()
        finally:
            os._exit(status)

    for number in numbers:
        signal.signal(number, leave)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, numbers)


@contextmanager
def until_stopped() -> Iterator[ExitStack]:
    """A signal closes the stack and ends the process. As a container's first process, it would ignore SIGTERM."""
    with ExitStack() as stack:
        exit_on(*STOP, clean_up=stack.close)
        yield stack


@contextmanager
def unwinding(*numbers: int) -> Iterator[None]:
    """Meanwhile a signal raises KeyboardInterrupt, for code that has to undo what it has half done."""
    handlers = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextmanager
def held_for_children() -> Iterator[None]:
    """A Python that is started meanwhile gets no signal to stop until it calls `exit_on`."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class StopRequest:
    """True once a signal has come. A flag, unlike an exception, cannot lose a child being started."""

    def __init__(self) -> None:
        self._made = False
        for number in STOP:
            signal.signal(number, self._make)
        # `nohup` ignores SIGHUP, and that stands.
        if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signal.signal(signal.SIGHUP, self._make)

    def _make(self, *_: object) -> None:
        self._made = True

    def __bool__(self) -> bool:
        return self._made
