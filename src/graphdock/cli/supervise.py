"""Running `dev` and `serve`: one instance in this process, or children that are never left behind."""

import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import structlog

from graphdock.cli import banner
from graphdock.cli.instance import Child, run_instance
from graphdock.cli.launch import Launch
from graphdock.cli.sockets import close, listen, port_of
from graphdock.config.settings import Settings
from graphdock.errors import ConfigError
from graphdock.telemetry.logs import configure_logs
from graphdock.telemetry.workers import forget_worker, shared_metrics

log = structlog.get_logger(__name__)

TICK_S = 0.1
_EXIT_ALLOWANCE_S = 15
"""Beyond the drain timeout: time to flush and requeue, and for the project's own shutdown."""


def run(launch: Launch, *, reload: bool = False) -> None:
    settings = launch.preview()
    with ExitStack() as stack:
        # Until an instance has its own handlers. As a container's first process, we would ignore SIGTERM.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.enter_context(suppress(KeyboardInterrupt))
        sockets = listen(settings.host, settings.port)
        stack.callback(close, sockets)
        if settings.database.temporary:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="graphdock-"))
            launch = replace(launch, scratch=Path(scratch))
        configure_logs(settings)
        banner.warn(settings)
        if reload:
            from graphdock.cli.reload import Reloader

            Reloader(launch, settings, sockets).run()
        elif settings.workers > 1:
            if settings.metrics.enabled:
                launch = replace(launch, overrides=launch.overrides | stack.enter_context(shared_metrics()))
            _run_workers(launch, settings, sockets)
        else:
            run_instance(launch, sockets, lambda: banner.announce(settings, port_of(sockets)))


class StopRequest:
    """True once a signal has come. A flag, unlike an exception, cannot lose a child being started."""

    def __init__(self) -> None:
        self._made = False
        for name in ("SIGTERM", "SIGINT", "SIGHUP"):
            # `nohup` ignores SIGHUP, and that stands.
            if hasattr(signal, name) and (
                name != "SIGHUP" or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN
            ):
                signal.signal(getattr(signal, name), self._make)

    def _make(self, *_: object) -> None:
        self._made = True

    def __bool__(self) -> bool:
        return self._made


def stop(children: list[Child], settings: Settings) -> None:
    """Let them drain together, and kill any that outstays that."""
    for child in children:
        child.process.terminate()
    deadline = time.monotonic() + settings.engine.drain_s + _EXIT_ALLOWANCE_S
    for child in children:
        try:
            child.process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            log.warning("An instance did not stop in time, and is killed", pid=child.process.pid)
            child.process.kill()
            child.process.wait()
        child.channel.close()


@dataclass
class _Slot:
    child: Child | None = None
    due: float = 0
    failed_starts: int = 0


def _run_workers(launch: Launch, settings: Settings, sockets: list[socket.socket]) -> None:
    stopping, serving = StopRequest(), False
    slots = [_Slot() for _ in range(settings.workers)]
    try:
        while not stopping:
            for slot in slots:
                if slot.child is None and time.monotonic() >= slot.due:
                    slot.child = Child(launch, sockets)
                if slot.child and slot.child.has_started and not serving:
                    serving = True
                    banner.announce(settings, port_of(sockets))
                if slot.child and slot.child.exit_code is not None and not stopping:
                    if not serving:
                        raise ConfigError(slot.child.failure)
                    forget_worker(launch.overrides, slot.child.process.pid)
                    _replace(slot, slot.child)
            time.sleep(TICK_S)
    finally:
        # Or else the kernel would go on accepting connections that nobody will answer.
        close(sockets)
        stop([slot.child for slot in slots if slot.child], settings)


def _replace(slot: _Slot, dead: Child) -> None:
    slot.failed_starts = 0 if dead.has_started else slot.failed_starts + 1
    delay = min(2**slot.failed_starts - 1, 30)
    log.error(
        "A worker ended, and will be replaced", pid=dead.process.pid, reason=dead.failure, in_seconds=delay
    )
    dead.channel.close()
    slot.child, slot.due = None, time.monotonic() + delay
