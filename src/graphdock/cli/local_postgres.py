"""The PostgreSQL behind `dev --postgres`. A project stays with the kind of server that holds its data."""

import hashlib
import os
import secrets
import shutil
import socket
import stat
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from filelock import FileLock, Timeout

from graphdock.cli.docker import compose_command, run_compose
from graphdock.config.environment import read_dotenv
from graphdock.config.settings import Settings
from graphdock.errors import ConfigError, Unavailable
from graphdock.scaffold.files import private_folder, render, write, write_secret

# Packages that keep PostgreSQL's server programs off PATH.
_INSTALLS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "Applications/Postgres.app/Contents/Versions/*/bin",
    "Program Files/PostgreSQL/*/bin",
)


def local_postgres(settings: Settings, compose_file: Path | None) -> AbstractContextManager[str]:
    """The URL of a running server. Leaving stops it, if it was started here."""
    url, folder = settings.database.url, settings.database.data_dir / "postgres"
    if compose_file:
        if not url:
            raise ConfigError(f"Set POSTGRES_* or DATABASE_URL to the `postgres` service of {compose_file}.")
        run_compose(compose_command(), compose_file, "up", "--detach", "--wait", "postgres")
        return nullcontext(url)
    if url and _is_in_use(url, folder):
        _say(f"Using the PostgreSQL at {urlsplit(url).netloc.rpartition('@')[2]}, which the settings name.")
        return nullcontext(url)
    return _managed(folder)


def _is_in_use(url: str, folder: Path) -> bool:
    """Whether the settings name a real server. Aegra's template names one that is yet to be started."""
    address = urlsplit(url)
    if address.hostname not in ("localhost", "127.0.0.1", "::1") or "," in address.netloc:
        return True
    if folder.exists():
        return False
    with suppress(OSError), socket.create_connection((address.hostname, address.port or 5432), timeout=2):
        return True
    return False


@contextmanager
def _managed(folder: Path) -> Iterator[str]:
    compose = _compose_if_usable(folder)
    programs = None if compose else _find_programs()
    private_folder(folder.parent)
    folder.mkdir(exist_ok=True)
    try:
        lock = FileLock(folder / "lock").acquire(timeout=0)
    except Timeout:
        raise ConfigError("Another `graphdock dev --postgres` serves this project. Stop it first.") from None
    with lock:
        variables = folder / "postgres.env"
        known = read_dotenv(variables, {}) if variables.exists() else {}
        password = known.get("POSTGRES_PASSWORD") or secrets.token_hex(24)
        port = _free_port(urlsplit(known.get("DATABASE_URL", "")).port or 0)
        url = f"postgresql://postgres:{password}@127.0.0.1:{port}/postgres"
        fresh = variables.with_suffix(".new")
        fresh.unlink(missing_ok=True)
        write_secret(fresh, f"POSTGRES_PASSWORD={password}\nDATABASE_URL={url}\n")
        fresh.replace(variables)
        if programs:
            server = _from_programs(programs, folder, password, port)
        else:
            # A volume knows only its first password, so each password gets a volume of its own.
            name = f"graphdock_dev_{hashlib.sha256(password.encode()).hexdigest()[:8]}"
            server = _in_docker(compose, folder, name, port)
        with server:
            _say(f"PostgreSQL is on port {port}. Its URL is in {os.path.relpath(variables)}.")
            yield url


def _compose_if_usable(folder: Path) -> list[str]:
    if (folder / "data").exists():
        return []
    try:
        return compose_command()
    except Unavailable as error:
        if (folder / "compose.yaml").exists():
            raise Unavailable(f"This project's PostgreSQL data is in a Docker volume. {error}") from None
        return []


@contextmanager
def _in_docker(compose: list[str], folder: Path, name: str, port: int) -> Iterator[None]:
    file = folder / "compose.yaml"
    text = render("docker/dev-compose.yaml", name=name, passwords="postgres.env", port=port)
    write(file, text, replace=True)
    try:
        run_compose(compose, file, "up", "--detach", "--wait")
        yield
    finally:
        run_compose(compose, file, "stop")


@contextmanager
def _from_programs(programs: Path, folder: Path, password: str, port: int) -> Iterator[None]:
    data, log = folder / "data", folder / "postgres.log"
    account: dict[str, Any] = {}
    if sys.platform != "win32" and os.geteuid() == 0:  # PostgreSQL refuses to run as root
        account = {"user": "nobody", "extra_groups": []}
        shutil.chown(folder, "nobody")
        # It keeps root's group, so no other user gains access to the data folder.
        folder.parent.chmod(folder.parent.stat().st_mode | stat.S_IXGRP)

    def run(program: str, *arguments: str | Path, check: bool = True) -> None:
        command = [programs / program, "--pgdata", data, *arguments]
        # The server outlives pg_ctl and inherits its output, so a pipe would never close.
        with log.open("a") as output:
            start = output.tell()
            try:
                code = subprocess.call(command, cwd=folder, stdout=output, stderr=output, **account)
            except OSError as error:
                raise Unavailable(f"{command[0]} cannot be run: {error.strerror}.") from None
        if code and check:
            said = log.read_bytes()[start:].decode(errors="replace").strip()
            hint = f"\nUnder root it runs as `nobody`, who must be able to enter {folder}." if account else ""
            raise Unavailable(f"PostgreSQL's {program} failed:\n{said}{hint}")

    if not (data / "PG_VERSION").exists():
        file = folder / "password"
        file.unlink(missing_ok=True)
        write_secret(file, password)
        if account:
            shutil.chown(file, "nobody")
        options = ["--username=postgres", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]
        run("initdb", *options, "--pwfile", file)
        file.unlink()
        with (data / "postgresql.conf").open("a") as conf:
            conf.write("listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\n")
    # A `dev` that was killed has left its server running.
    if (data / "postmaster.pid").exists():
        run("pg_ctl", "stop", check=False)
    try:
        run("pg_ctl", "start", "--options", f"-p {port}")
        yield
    finally:
        run("pg_ctl", "stop", check=False)


def _find_programs() -> Path:
    if on_path := shutil.which("initdb"):
        return Path(on_path).parent
    top = Path(Path.cwd().anchor)
    for pattern in _INSTALLS:
        for folder in sorted(top.glob(pattern), reverse=True):
            if shutil.which("initdb", path=folder):
                return folder
    raise Unavailable(
        "--postgres needs a running Docker engine, or PostgreSQL's programs (initdb, pg_ctl) on PATH. "
        "Without the flag, graphdock needs neither."
    )


def _free_port(preferred: int) -> int:
    try:
        with socket.create_server(("127.0.0.1", preferred)) as probe:
            return int(probe.getsockname()[1])
    except OSError:
        if not preferred:
            raise
        return _free_port(0)


def _say(text: str) -> None:
    print(text, file=sys.stderr)
