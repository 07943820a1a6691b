"""`dev`'s loop. A first start that fails ends the command; after that, a failure waits for the next edit.

It stays resident beside the server, so it imports neither the settings nor the logging. Its children have both.
"""

import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress

from graphdock.cli import failures
from graphdock.cli.changes import watch_project
from graphdock.cli.child import TICK_S, Child, Reload, Started, stop
from graphdock.cli.launch import Launch, Plan
from graphdock.cli.signals import StopRequest, held_for_children, until_stopped
from graphdock.cli.sockets import close, listen
from graphdock.errors import ConfigError

_BROKEN = b'{"detail":"The project does not load. The terminal of `graphdock dev` shows why."}'
_CALLER_WAIT_S = 2


def run(launch: Launch, stack: ExitStack) -> None:
    """If it can, the process starts afresh for the loop: parsing the flags has taken half of its memory."""
    if launch.postgres or sys.platform == "win32":  # the database is on `stack`, and Windows has no true exec
        _Reloader(launch, stack).run()
        return
    reading, writing = os.pipe()
    with open(writing, "wb") as pipe:
        pickle.dump(launch, pipe)
    os.set_inheritable(reading, True)
    with held_for_children():
        os.execv(sys.executable, [sys.executable, "-P", "-m", __name__, str(reading)])


class _Reloader:
    def __init__(self, launch: Launch, stack: ExitStack) -> None:
        self._launch, self._stack = launch, stack
        self._sockets: list[socket.socket] = []
        self._plan: Plan | None = None
        self._changes: Iterator[list[str]] | None = None
        self._watching = ExitStack()
        self._child: Child | None = None
        self._last_start: Started | None = None

    def run(self) -> None:
        stopping = StopRequest()
        try:
            self._start_child()
            while not stopping:
                changed = self._next_changes()
                if stopping:
                    break
                if changed:
                    print(f"Reloading: {', '.join(changed[:3])} changed.", file=sys.stderr)
                    self._stop_child()
                    self._start_child()
                else:
                    self._tend()
        finally:
            close(self._sockets)
            self._stop_child()
            self._watching.close()

    def _next_changes(self) -> list[str]:
        """Takes a tick at most. The watch goes on between calls, so an edit during a restart is not missed."""
        if self._changes:
            return next(self._changes)
        assert self._child
        with suppress(subprocess.TimeoutExpired):
            self._child.process.wait(TICK_S)
        return []

    def _tend(self) -> None:
        child = self._child
        if child is None:
            self._turn_callers_away()
            return
        self._last_start = child.reported(Started) or self._last_start
        if child.exit_code is None:
            return
        self._stop_child()
        if plan := child.reported(Plan):
            self._adopt(plan)
        else:
            self._report(child.failure)

    def _adopt(self, plan: Plan) -> None:
        old, self._plan = self._plan, plan
        self._watching.close()
        self._changes = self._watching.enter_context(closing(watch_project(plan, TICK_S)))
        if plan.needs_scratch:
            self._launch = self._launch.with_scratch(self._stack)
        if not (old and self._sockets and (plan.host, plan.port) == (old.host, old.port)):
            close(self._sockets)
            self._sockets = []
            try:
                self._sockets = listen(plan.host, plan.port)
            except ConfigError as error:
                self._report(str(error))
                return
        self._start_child()

    def _start_child(self) -> None:
        reload = Reload(self._plan if self._sockets else None, self._last_start or Started())
        self._child = Child(self._launch, self._sockets, reload)

    def _stop_child(self) -> None:
        child, self._child = self._child, None
        if child:
            stop([child], self._plan.drain_s if self._plan else 0)
            self._last_start = child.reported(Started) or self._last_start

    def _report(self, failure: str) -> None:
        if self._last_start is None:
            raise ConfigError(failure)
        failures.show(failure)
        print("Waiting for a change.", file=sys.stderr)

    def _turn_callers_away(self) -> None:
        """We keep the port, so a caller would otherwise wait for an answer that cannot come."""
        for listener in self._sockets:
            with suppress(OSError):
                while True:
                    with listener.accept()[0] as connection:
                        _answer_unavailable(connection)


def _answer_unavailable(connection: socket.socket) -> None:
    connection.settimeout(_CALLER_WAIT_S)
    connection.recv(65536)
    head = b"HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n"
    connection.sendall(head + _BROKEN)
    # Closing with part of the request unread would reset the connection, and lose the answer.
    connection.shutdown(socket.SHUT_WR)
    while connection.recv(65536):
        pass


if __name__ == "__main__":
    with failures.explained(), until_stopped() as cleanup, open(int(sys.argv[1]), "rb") as orders:
        _Reloader(pickle.load(orders), cleanup).run()
