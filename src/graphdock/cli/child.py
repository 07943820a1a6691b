"""An instance in a process of its own, as its parent sees it. Orders go one way, and reports the other."""

import io
import logging
import pickle
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from graphdock.cli.launch import Launch, Plan
from graphdock.cli.signals import held_for_children

log = logging.getLogger(__name__)

Report = TypeVar("Report")

TICK_S = 0.1
"""How often a parent looks after its children."""
_EXIT_ALLOWANCE_S = 15
"""Beyond the drain timeout: time to flush and requeue, and for the project's own shutdown."""


@dataclass(frozen=True)
class Started:
    """The report of an instance that is ready, with what the user has been told of it."""

    url: str = ""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Reload:
    """For an instance of `dev`. If its settings give another plan, it reports that and exits."""

    plan: Plan | None
    last_start: Started


class Child:
    """It reports `Started`, a `Plan`, or as text why it cannot start. It does not outlive its parent."""

    def __init__(self, launch: Launch, sockets: list[socket.socket], reload: Reload | None = None) -> None:
        self.channel, theirs = socket.socketpair()
        self._heard = b""
        # Inheritable handles, unlike `pass_fds`, work on Windows too.
        for handle in (theirs, *sockets):
            handle.set_inheritable(True)
        with theirs, held_for_children():
            # -P keeps the working directory off `sys.path`, as it is for the command itself.
            command = [sys.executable, "-P", "-m", "graphdock.cli.instance", str(theirs.fileno())]
            self.process = subprocess.Popen(command, close_fds=False)
        for handle in sockets:
            handle.set_inheritable(False)
        with suppress(OSError):  # it has died already, which `exit_code` will show
            self.channel.sendall(pickle.dumps((launch, [handle.fileno() for handle in sockets], reload)))
        self.channel.setblocking(False)

    @property
    def exit_code(self) -> int | None:
        return self.process.poll()

    @property
    def failure(self) -> str:
        """Why it ended."""
        code = self.process.returncode
        ending = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        return self.reported(str) or f"The server's process {ending}."

    def reported(self, kind: type[Report]) -> Report | None:
        self._listen()
        reports = io.BytesIO(self._heard)
        with suppress(EOFError, pickle.UnpicklingError):  # the rest has yet to arrive
            while not isinstance(report := pickle.load(reports), kind):
                pass
            return report
        return None

    def close(self) -> None:
        """For a child that has ended. Its reports can still be read."""
        self._listen()
        self.channel.close()

    def _listen(self) -> None:
        with suppress(OSError):
            while data := self.channel.recv(65536):
                self._heard += data


def stop(children: list[Child], drain_s: float) -> None:
    """Let them drain together, and kill any that outstays that."""
    for child in children:
        child.process.terminate()
    deadline = time.monotonic() + drain_s + _EXIT_ALLOWANCE_S
    for child in children:
        try:
            child.process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            log.warning("Instance %d did not stop in time, and is killed", child.process.pid)
            child.process.kill()
            child.process.wait()
        child.close()
