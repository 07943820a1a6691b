"""A child process with a log, which can be stopped and started again and leaves nothing behind."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from scripts.toolbox import IS_ROOT
from tests.support.ports import free_port

# A limit for what should take moments, generous enough for a machine that is busy with other tests.
PATIENCE = 60


def eventually(probe, seconds: float = PATIENCE):
    """Poll until `probe` returns something truthy, and return it."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, f"still {result!r} after {seconds} s"
        time.sleep(0.03)
    return result


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Process:
    """Leads its own process group, so that `kill` also ends what it started."""

    def __init__(self, folder: Path, port: int | None = None):
        self.folder = folder
        self.port = port or free_port()
        self.log_path = folder.parent / f"{folder.name}-{self.port}.log"
        self.log_path.touch()
        self._popen: subprocess.Popen | None = None
        self._group: int | None = None

    @property
    def pid(self) -> int:
        return self._popen.pid

    @property
    def running(self) -> bool:
        return self._popen is not None and self._popen.poll() is None

    @property
    def log(self) -> str:
        """Standard output and error of every start so far."""
        return self.log_path.read_text(errors="replace")

    def spawn(self, command: list, **options) -> None:
        assert not self.running
        with self.log_path.open("ab") as log:
            self._popen = subprocess.Popen(
                [str(word) for word in command],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )
        self._group = self._popen.pid

    def wait_until(self, probe, seconds: float = PATIENCE):
        """Like `eventually`, but fails at once, with the log, if the process exits first."""

        def checked():
            alive = self.running
            result = probe()
            assert result or alive, f"exited with {self._popen.returncode}:\n{self.log}"
            return result

        return eventually(checked, seconds)

    def wait_for_log(self, text: str, seconds: float = PATIENCE) -> None:
        self.wait_until(lambda: text in self.log, seconds)

    def signal(self, number: int) -> None:
        """To the command's own pid, as a supervisor sends it."""
        self._popen.send_signal(number)

    def wait(self, seconds: float = PATIENCE) -> int:
        return self._popen.wait(seconds)

    def stop(self) -> int:
        """SIGTERM, and the exit code."""
        self.signal(signal.SIGTERM)
        return self.wait()

    def kill(self) -> None:
        """`kill -9` of the process and its children."""
        if self._group is not None:
            with suppress(ProcessLookupError):
                os.killpg(self._group, signal.SIGKILL)
            self._group = None
            self.wait()


class Service(Process):
    """A third-party server in a temporary folder, which `with` removes. As root it runs as `nobody`."""

    def __init__(self):
        # Not under pytest's own temporary folder, which only its owner may enter.
        base = Path(tempfile.mkdtemp(prefix="graphdock-test-"))
        base.chmod(0o755)
        super().__init__(base / type(self).__name__.lower())
        self.folder.mkdir()
        self.account = {"user": "nobody", "extra_groups": []} if IS_ROOT else {}
        self.own(self.folder)

    def own(self, path: Path) -> Path:
        if self.account:
            shutil.chown(path, self.account["user"])
        return path

    def write(self, name: str, text: str) -> Path:
        """A file that only the service can read."""
        path = self.folder / name
        path.write_text(text)
        path.chmod(0o600)
        return self.own(path)

    def start(self) -> None:
        raise NotImplementedError

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception) -> None:
        self.kill()
        shutil.rmtree(self.folder.parent)
