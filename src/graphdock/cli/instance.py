"""One instance of the server: in this process, or in a child that does not outlive it."""

import os
import pickle
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from graphdock.cli.child import Reload, Started
from graphdock.cli.launch import Debugger, Launch, Plan
from graphdock.cli.signals import STOP, exit_on
from graphdock.cli.sockets import port_of
from graphdock.config.file import ConfigFile
from graphdock.config.settings import Settings
from graphdock.errors import ConfigError, GraphdockError


def run_instance(
    settings: Settings, debugger: Debugger | None, sockets: list[socket.socket], on_ready: Callable[[], None]
) -> None:
    """Serve until told to stop."""
    if debugger:
        _attach(debugger)
    # Only now: LangGraph reads some variables as it is imported, and `.env` may set them.
    from graphdock.project.modules import prepare_imports
    from graphdock.server import serve

    prepare_imports(settings)
    try:
        serve(settings.model_copy(update={"port": port_of(sockets)}), sockets, on_ready)
    except ConfigError as error:
        raise ConfigError(_naming_the_file(settings, str(error))) from None


def _naming_the_file(settings: Settings, message: str) -> str:
    """A message that starts with a key of the config file gets the file's name in front."""
    section = message.partition(":")[0].partition(".")[0].partition("[")[0]
    return f"{settings.config_path}: {message}" if section in ConfigFile.model_fields else message


def _attach(debugger: Debugger) -> None:
    try:
        import debugpy  # type: ignore[import-not-found,unused-ignore]
    except ImportError:
        raise ConfigError(
            "--debug-port needs debugpy. Install it beside graphdock: pip install debugpy"
        ) from None
    address = f"{debugger.host}:{debugger.port}"
    try:
        debugpy.listen((debugger.host, debugger.port))
    except RuntimeError as error:
        raise ConfigError(f"The debugger cannot listen on {address}: {error}. Change --debug-port.") from None
    print(f"{'Waiting' if debugger.wait else 'Listening'} for a debugger on {address}.", flush=True)
    if debugger.wait:
        debugpy.wait_for_client()


def _run_child(channel: socket.socket) -> None:
    with channel.makefile("rb") as stream:
        launch, numbers, reload = pickle.load(stream)
    sockets = [socket.socket(fileno=number) for number in numbers]
    for handle in (channel, *sockets):
        handle.set_inheritable(False)
    threading.Thread(
        target=_stop_when_orphaned, args=(channel,), name="graphdock-parent", daemon=True
    ).start()

    def report(message: object) -> None:
        with suppress(OSError):
            channel.sendall(pickle.dumps(message))

    try:
        _carry_out(launch, sockets, reload, report)
    except GraphdockError as error:
        report(str(error))
        sys.exit(1)


def _carry_out(
    launch: Launch, sockets: list[socket.socket], reload: Reload | None, report: Callable[[object], None]
) -> None:
    settings = launch.settings()
    if reload and (plan := Plan.of(settings)) != reload.plan:
        report(plan)
        return
    from graphdock.cli import banner
    from graphdock.telemetry.logs import configure_logs

    configure_logs(settings)
    if reload and settings.warnings != reload.last_start.warnings:
        banner.warn(settings)

    def on_ready() -> None:
        url = banner.url_of(settings, port_of(sockets))
        report(Started(url, settings.warnings))
        if reload and url == reload.last_start.url:
            banner.reloaded()
        elif reload:
            banner.announce(settings, port_of(sockets))

    run_instance(settings, launch.debugger, sockets, on_ready)


def _stop_when_orphaned(channel: socket.socket) -> None:
    with suppress(OSError):
        channel.recv(1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    exit_on(*STOP)
    _run_child(socket.socket(fileno=int(sys.argv[1])))
