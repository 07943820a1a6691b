"""One instance of the server: in this process, or in a child that does not outlive it."""

import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from graphdock.cli.launch import Debugger, Launch
from graphdock.cli.sockets import port_of
from graphdock.config.file import ConfigFile
from graphdock.config.settings import Settings
from graphdock.errors import ConfigError, GraphdockError
from graphdock.telemetry.logs import configure_logs

_READY = b"\0"


def run_instance(launch: Launch, sockets: list[socket.socket], on_ready: Callable[[], None]) -> None:
    """Serve until told to stop."""
    settings = launch.settings().model_copy(update={"port": port_of(sockets)})
    configure_logs(settings)
    if launch.debugger:
        _attach(launch.debugger)
    # Only now: LangGraph reads some variables as it is imported, and `.env` may set them.
    from graphdock.project.modules import prepare_imports
    from graphdock.server import serve

    prepare_imports(settings)
    try:
        serve(settings, sockets, on_ready)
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


class Child:
    """An instance in its own process. Over `channel` it says that it is ready, or why it cannot start."""

    def __init__(self, launch: Launch, sockets: list[socket.socket]) -> None:
        self.channel, theirs = socket.socketpair()
        self._heard = b""
        # Inheritable handles, unlike `pass_fds`, work on Windows too.
        for handle in (theirs, *sockets):
            handle.set_inheritable(True)
        with theirs:
            # -P keeps the working directory off `sys.path`, as it is for the command itself.
            command = [sys.executable, "-P", "-m", __name__, str(theirs.fileno())]
            self.process = subprocess.Popen(command, close_fds=False)
        for handle in sockets:
            handle.set_inheritable(False)
        with suppress(OSError):  # it has died already, which `exit_code` will show
            self.channel.sendall(pickle.dumps((launch, [handle.fileno() for handle in sockets])))
        self.channel.setblocking(False)

    @property
    def has_started(self) -> bool:
        return self._listen().startswith(_READY)

    @property
    def exit_code(self) -> int | None:
        return self.process.poll()

    @property
    def failure(self) -> str:
        """Why it ended."""
        code = self.process.returncode
        ending = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        return self._listen().removeprefix(_READY).decode() or f"The server's process {ending}."

    def _listen(self) -> bytes:
        with suppress(OSError):
            while data := self.channel.recv(65536):
                self._heard += data
        return self._heard


def _run_child(channel: socket.socket) -> None:
    with channel.makefile("rb") as stream:
        launch, numbers = pickle.load(stream)
    sockets = [socket.socket(fileno=number) for number in numbers]
    for handle in (channel, *sockets):
        handle.set_inheritable(False)
    threading.Thread(
        target=_stop_when_orphaned, args=(channel,), name="graphdock-parent", daemon=True
    ).start()

    def tell(message: bytes) -> None:
        with suppress(OSError):
            channel.sendall(message)

    try:
        run_instance(launch, sockets, lambda: tell(_READY))
    except GraphdockError as error:
        tell(str(error).encode(errors="replace"))
        sys.exit(1)


def _stop_when_orphaned(channel: socket.socket) -> None:
    with suppress(OSError):
        channel.recv(1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        _run_child(socket.socket(fileno=int(sys.argv[1])))
