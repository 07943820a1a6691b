"""A PostgreSQL cluster of the tests' own, on loopback."""

import asyncio
import os
import signal
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

import asyncpg

from tests.support.certificate import Certificate
from tests.support.process import Service
from tests.support.programs import require, unavailable


def query(url: str, sql: str, *arguments) -> list[tuple]:
    """The rows of one statement. It runs on a thread of its own, so async tests can call it too."""

    async def fetch():
        connection = await asyncpg.connect(url, statement_cache_size=0)
        try:
            return [tuple(row) for row in await connection.fetch(sql, *arguments)]
        finally:
            await connection.close()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(lambda: asyncio.run(fetch())).result()


class Postgres(Service):
    """Every role but `postgres` needs a password and, given a certificate, TLS."""

    def __init__(self, certificate: Certificate | None = None, fsync: bool = False):
        self._initdb, self._postgres = require("initdb"), require("postgres")
        super().__init__()
        self._certificate, self._fsync = certificate, fsync

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def create_database(self) -> str:
        """The URL of a new, empty database."""
        name = f"test_{uuid.uuid4().hex}"
        query(self.url(), f"CREATE DATABASE {name}")
        return self.url(name)

    def drop_database(self, url: str) -> None:
        query(self.url(), f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def require_pgvector(self) -> None:
        if not query(self.url(), "SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"):
            unavailable("pgvector")

    def start(self) -> None:
        data = self.folder / "data"
        if not data.exists():
            options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
            made = subprocess.run(
                [self._initdb, *options, data],
                cwd=self.folder,
                capture_output=True,
                text=True,
                **self.account,
            )
            assert made.returncode == 0, made.stdout + made.stderr
        access = "hostssl" if self._certificate else "host"
        rules = f"host all postgres all trust\n{access} all all all scram-sha-256\n"
        settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "hba_file": self.write("hba.conf", rules),
            "max_connections": 400,
            # The tests end processes, never the machine, so what is in the page cache is safe.
            "fsync": "on" if self._fsync else "off",
        }
        if self._certificate:
            settings["ssl"] = "on"
            settings["ssl_cert_file"] = self.write("server.crt", self._certificate.pem)
            settings["ssl_key_file"] = self.write("server.key", self._certificate.key)
        flags = [f"--{name}={value}" for name, value in settings.items()]
        self.spawn([self._postgres, "-D", data, *flags], env={**os.environ, "LC_ALL": "C"}, **self.account)
        self.wait_until(self._accepts)

    def stop(self) -> int:
        """A crash: connections drop at once, and the next start recovers from the write-ahead log."""
        self.signal(signal.SIGQUIT)
        return self.wait()

    def kill(self) -> None:
        # Backends lead their own process groups, so only the postmaster can end them and free its memory.
        if self.running:
            self.stop()

    def _accepts(self) -> bool:
        try:
            return bool(query(self.url(), "SELECT 1"))
        except (OSError, asyncpg.PostgresError):
            return False
