"""Start one server, with its own throw-away PostgreSQL and Redis, and account for what they use."""

import contextlib
import shutil
import sys
import tempfile
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import psutil

# The benchmarks start services the way the tests do.
sys.path.append(str(Path(__file__).resolve().parent.parent))
from tests.support import Postgres, Redis, clean_environment, query
from tests.support.process import Process

MODES = ("embedded", "postgres", "redis")
NO_TELEMETRY = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
}


def family(process):
    return [process, *process.children(recursive=True)]


def own_cpu_s(process):
    """On Linux, from the clock that `clock_getcpuclockid` names: psutil counts in steps of 10 ms."""
    return time.clock_gettime(~process.pid << 3 | 2) if psutil.LINUX else sum(process.cpu_times()[:2])


@dataclass
class Deployment:
    url: str
    folder: Path
    server: psutil.Process
    services: list
    database_url: str | None
    startup_s: float

    def cpu_s(self):
        """CPU time so far of the server, the database and the broker together."""
        total = 0.0
        for root in [self.server, *self.services]:
            for process in family(root):
                with contextlib.suppress(psutil.NoSuchProcess, OSError):
                    total += own_cpu_s(process) + sum(process.cpu_times()[2:4])
        return total

    def memory_mb(self):
        return sum(p.memory_full_info().pss for p in family(self.server)) / 1e6

    def stored_mb(self):
        if self.database_url:
            [(size,)] = query(self.database_url, "SELECT pg_database_size(current_database())")
            return size / 1e6
        files = (f for f in self.folder.rglob("*") if f.is_file())
        return sum(f.stat().st_size for f in files if not f.name.endswith("-wal")) / 1e6


def answers(url):
    with contextlib.suppress(OSError), urllib.request.urlopen(url, timeout=5) as response:
        return response.status == 200


@contextlib.contextmanager
def deploy(cli, mode, project, config="aegra.json", env=None, flags=()):
    """`mode` is embedded, postgres or redis (PostgreSQL and Redis).

    Servers keep their defaults, except that those which would execute one run at a time get 300.
    """
    with contextlib.ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder = shutil.copytree(project, root / "project", ignore=shutil.ignore_patterns(".graphdock"))
        env, services = clean_environment(NO_TELEMETRY | (env or {})), []
        if mode != "embedded":
            services.append(postgres := stack.enter_context(Postgres(fsync=True)))
            env["DATABASE_URL"] = postgres.url()
        if mode == "redis":
            services.append(redis := stack.enter_context(Redis()))
            env |= redis.env

        name, verb = Path(cli).name, ["serve"]
        if name == "langgraph":
            verb = ["dev", "--no-browser", "--no-reload", "--allow-blocking", "--n-jobs-per-worker", "300"]
        if name == "langhost":
            env |= {
                "DATABASE_URI": env["DATABASE_URL"],
                "REDIS_URI": env["REDIS_URL"],
                "N_JOBS_PER_WORKER": "300",
            }
        server = Process(folder)
        stack.callback(server.kill)
        url, began = f"http://127.0.0.1:{server.port}", time.monotonic()
        server.spawn(
            [cli, *verb, "--config", config, "--host", "127.0.0.1", "--port", server.port, *flags], env=env
        )
        # graphdock answers /info while it still waits for its database.
        server.wait_until(lambda: answers(url + ("/ready" if name == "graphdock" else "/info")))
        startup_s = time.monotonic() - began
        processes = [psutil.Process(service.pid) for service in services]
        yield Deployment(
            url, folder, psutil.Process(server.pid), processes, env.get("DATABASE_URL"), startup_s
        )
