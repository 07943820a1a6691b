"""Serving without reloads: one instance in this process, or workers that are never left behind."""

import socket
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace

import structlog

from graphdock.cli import banner
from graphdock.cli.child import TICK_S, Child, Started, stop
from graphdock.cli.instance import run_instance
from graphdock.cli.launch import Launch
from graphdock.cli.signals import StopRequest
from graphdock.cli.sockets import close, listen, port_of
from graphdock.config.settings import Settings
from graphdock.errors import ConfigError
from graphdock.telemetry.logs import configure_logs
from graphdock.telemetry.workers import forget_worker, shared_metrics

log = structlog.get_logger(__name__)


def run(launch: Launch, stack: ExitStack) -> None:
    """What must be cleaned up goes on `stack`."""
    settings = launch.preview()
    sockets = listen(settings.host, settings.port)
    stack.callback(close, sockets)
    if settings.database.temporary:
        launch = launch.with_scratch(stack)
    configure_logs(settings)
    banner.warn(settings)
    if settings.workers > 1:
        if settings.metrics.enabled:
            launch = replace(launch, overrides=launch.overrides | stack.enter_context(shared_metrics()))
        _run_workers(launch, settings, sockets)
    else:
        run_instance(
            launch.settings(), launch.debugger, sockets, lambda: banner.announce(settings, port_of(sockets))
        )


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
                if slot.child and slot.child.reported(Started) and not serving:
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
        stop([slot.child for slot in slots if slot.child], settings.engine.drain_s)


def _replace(slot: _Slot, dead: Child) -> None:
    slot.failed_starts = 0 if dead.reported(Started) else slot.failed_starts + 1
    delay = min(2**slot.failed_starts - 1, 30)
    log.error(
        "A worker ended, and will be replaced", pid=dead.process.pid, reason=dead.failure, in_seconds=delay
    )
    dead.close()
    slot.child, slot.due = None, time.monotonic() + delay
