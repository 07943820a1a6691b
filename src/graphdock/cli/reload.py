"""`dev`'s loop. A first start that fails ends the command; after that, a failure waits for the next edit."""

import socket
from contextlib import closing, suppress

import structlog
import typer

from graphdock import wire
from graphdock.cli import banner
from graphdock.cli.changes import watch_project
from graphdock.cli.instance import Child
from graphdock.cli.launch import Launch
from graphdock.cli.sockets import close, listen, port_of
from graphdock.cli.supervise import TICK_S, StopRequest, stop
from graphdock.config.settings import Settings
from graphdock.errors import ConfigError

log = structlog.get_logger(__name__)

_BROKEN = wire.dumps({"detail": "The project does not load. The terminal of `graphdock dev` shows why."})


class Reloader:
    def __init__(self, launch: Launch, settings: Settings, sockets: list[socket.socket]) -> None:
        self._launch, self._settings, self._sockets = launch, settings, sockets
        self._child: Child | None = None
        self._starting = True
        self._has_served = False
        self._announced_url = ""

    def run(self) -> None:
        stopping = StopRequest()
        try:
            self._child = Child(self._launch, self._sockets)
            while not stopping:
                changed: list[str] = []
                with closing(watch_project(self._settings, TICK_S)) as changes:
                    while not stopping and not changed:
                        self._tend()
                        changed = next(changes)
                if changed and not stopping:
                    log.info("Reloading", changed=", ".join(changed[:3]))
                    self._restart()
        finally:
            close(self._sockets)
            self._stop_child()

    def _tend(self) -> None:
        child = self._child
        if child is None:
            self._turn_callers_away()
            return
        if self._starting and child.has_started:
            self._starting, self._has_served = False, True
            self._announce()
        if child.exit_code is not None:
            failure = child.failure
            self._stop_child()
            self._report(failure)

    def _announce(self) -> None:
        url = f"{self._settings.host} {port_of(self._sockets)} {self._settings.http.mount_prefix}"
        if url == self._announced_url:
            log.info("Reloaded")
        else:
            banner.announce(self._settings, port_of(self._sockets))
        self._announced_url = url

    def _restart(self) -> None:
        self._stop_child()
        try:
            old, new = self._settings, self._launch.preview()
            if (new.host, new.port) != (old.host, old.port) or not self._sockets:
                close(self._sockets)
                self._sockets = []
                self._sockets = listen(new.host, new.port)
        except ConfigError as error:
            self._report(str(error))
            return
        if new.warnings != old.warnings:
            banner.warn(new)
        self._settings, self._starting = new, True
        self._child = Child(self._launch, self._sockets)

    def _stop_child(self) -> None:
        child, self._child = self._child, None
        if child:
            stop([child], self._settings)

    def _report(self, failure: str) -> None:
        if not self._has_served:
            raise ConfigError(failure)
        typer.secho(f"Error: {failure}", err=True, fg="red")
        typer.echo("Waiting for a change.", err=True)

    def _turn_callers_away(self) -> None:
        """We keep the port, so a caller would otherwise wait for an answer that cannot come."""
        for listener in self._sockets:
            with suppress(OSError):
                while True:
                    with listener.accept()[0] as connection:
                        _answer_unavailable(connection)


def _answer_unavailable(connection: socket.socket) -> None:
    connection.settimeout(TICK_S)
    connection.recv(65536)
    head = b"HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n"
    connection.sendall(head + _BROKEN)
    # Closing with part of the request unread would reset the connection, and lose the answer.
    connection.shutdown(socket.SHUT_WR)
    while connection.recv(65536):
        pass
