"""graphdock as a user runs it: the installed command, in its own process, on a copy of a project."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import httpx
from langgraph_sdk import get_client, get_sync_client

from tests.support.database import Database
from tests.support.process import PATIENCE, Process

GRAPHDOCK = Path(os.environ.get("GRAPHDOCK_UNDER_TEST") or Path(sys.executable).with_name("graphdock"))
INHERITED = (
    "PATH",
    "HOME",
    "LANG",
    "LC_",
    "TMPDIR",
    "LD_",
    "SSL_",
    "HF_",
    "PYTHONPATH",
    "COVERAGE_",
    "REQUESTS_CA",
)


def clean_environment(env: dict | None = None) -> dict[str, str]:
    """Nothing that configures a server is inherited, so a developer's database and keys stay out."""
    inherited = {name: value for name, value in os.environ.items() if name.startswith(INHERITED)}
    return {**inherited, "PYTHONUNBUFFERED": "1", **{name: str(value) for name, value in (env or {}).items()}}


def run_graphdock(
    *arguments, cwd: Path | None = None, env: dict | None = None
) -> subprocess.CompletedProcess:
    """Run a command that ends by itself. Its standard error is in `stdout`."""
    return subprocess.run(
        [GRAPHDOCK, *map(str, arguments)],
        cwd=cwd,
        env=clean_environment(env),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=PATIENCE,
    )


class Server(Process):
    """`env` and `flags` may be changed before a restart. The port and the folder stay."""

    def __init__(
        self, folder: Path, command: list, flags: list, env: dict, port: int | None, ready_path: str
    ):
        super().__init__(folder, port)
        self.url = f"http://127.0.0.1:{self.port}"
        self.flags, self.env = flags, env
        self._command, self._ready_path = command, ready_path
        self._clients = ExitStack()

    @cached_property
    def client(self):
        """The SDK's sync client."""
        return self.client_with()

    @cached_property
    def http(self) -> httpx.Client:
        # No keep-alive: a request must not meet a connection from before a restart.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        return self._clients.enter_context(httpx.Client(base_url=self.url, timeout=PATIENCE, limits=limits))

    def client_with(self, headers: dict | None = None):
        client = get_sync_client(url=self.url, api_key=None, headers=headers, timeout=PATIENCE)
        return self._clients.enter_context(client)

    def async_client(self, headers: dict | None = None):
        """The SDK's async client, for `async with`."""
        return get_client(url=self.url, api_key=None, headers=headers, timeout=PATIENCE)

    def start(self, wait: bool = True) -> None:
        self.spawn([*self._command, "--port", self.port, *self.flags], env=clean_environment(self.env))
        if wait:
            self.wait_ready()

    def answers(self, path: str) -> int | None:
        """The status of a GET, or None if nothing listens."""
        try:
            return self.http.get(path).status_code
        except httpx.TransportError:
            return None

    def wait_ready(self) -> None:
        self.wait_until(lambda: self.answers(self._ready_path) == 200)

    def restart(self) -> None:
        """SIGTERM if it still runs, then start."""
        if self.running:
            self.stop()
        self.start()

    def close(self) -> None:
        self.kill()
        self._clients.close()


class Servers:
    """Calling it starts a server. Leaving `with` kills them all."""

    def __init__(self, tmp_path_factory, watched: list[Process]):
        self._folders, self._watched = tmp_path_factory, watched
        self._started: list[Server] = []

    def __call__(
        self,
        project: Path | None = None,
        *,
        files: dict | None = None,
        config: str | None = None,
        database: Database | None = None,
        env: dict | None = None,
        flags: list | tuple = (),
        command: str | list = "serve",
        port: int | None = None,
        ready_path: str = "/ready",
        wait: bool = True,
    ) -> Server:
        """Serve a copy of `project`, with `files` (text, or a dict for JSON) written over it.

        `command` is a subcommand of graphdock, or a whole command line that takes `--port`.
        """
        folder = self._folders.mktemp("server")
        if project:
            ignore = shutil.ignore_patterns("__pycache__", ".graphdock", "node_modules")
            shutil.copytree(project, folder, ignore=ignore, dirs_exist_ok=True)
        for name, content in (files or {}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
        server = Server(
            folder,
            [GRAPHDOCK, command] if isinstance(command, str) else command,
            ["--host", "127.0.0.1", *(["--config", config] if config else []), *flags],
            {**(database.env if database else {}), **(env or {})},
            port,
            ready_path,
        )
        self._started.append(server)
        self._watched.append(server)
        server.start(wait)
        return server

    def __enter__(self):
        return self

    def __exit__(self, *exception) -> None:
        for server in self._started:
            server.close()
            self._watched.remove(server)
