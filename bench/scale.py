"""How far graphdock carries: many streams, many instances, long threads and large tables. It needs no peer."""

import argparse
import asyncio
import contextlib
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
import psutil
import uvloop
from deployment import deploy, family
from workloads import Client, order, timed_ms

from graphdock.config.load import load_settings
from graphdock.records import Thread, new_id, now
from graphdock.storage import threads
from graphdock.storage.setup import make_database, prepare
from tests.support import query

GRAPHDOCK = Path(sys.executable).with_name("graphdock")
PROJECT = Path(__file__).with_name("project")
MEASURES = {}


def measure(*modes):
    def register(function):
        MEASURES[function.__name__] = (function, modes)
        return function

    return register


@contextlib.asynccontextmanager
async def served(mode, **options):
    with deploy(GRAPHDOCK, mode, PROJECT, **options) as deployment:
        limits = {"timeout": aiohttp.ClientTimeout(total=300), "connector": aiohttp.TCPConnector(limit=0)}
        async with aiohttp.ClientSession(deployment.url, **limits) as http:
            yield Client(http, deployment, 1)


async def median_ms(operation, times=9):
    return statistics.median([await timed_ms(operation()) for _ in range(times)])


def cpu_s(root):
    return sum(sum(process.cpu_times()[:4]) for process in family(root))


async def turns(c, count=4000, clients=64):
    """One-step runs on new threads: their rate, and the CPU of each in the server and in the database."""
    ids = await c.threads(count)
    before = cpu_s(c.deployment.server)
    figures = await c.measure(lambda thread: c.turn(thread, words=20), ids, clients)
    server_ms = (cpu_s(c.deployment.server) - before) * 1e3 / count
    return {
        "runs_per_s": 1e3 / figures["wall_ms"],
        "server_cpu_ms": server_ms,
        "other_cpu_ms": figures["cpu_ms"] - server_ms,
    }


@measure("embedded", "postgres")
async def idle(mode):
    async with served(mode) as c:
        await asyncio.sleep(2)
        before = c.deployment.cpu_s()
        await asyncio.sleep(10)
        rss_mb = sum(process.memory_info().rss for process in family(c.deployment.server)) / 1e6
        return {"rss_mb": rss_mb, "cpu_percent": (c.deployment.cpu_s() - before) * 10}


@measure("embedded", "postgres")
async def streams(mode):
    """2,000 users at once, each streaming 40 tokens at 4 a second: 10 s if nobody waits."""
    async with served(mode, env={"MAX_CONCURRENT_RUNS": "2000"}) as c:
        ids, began, cpu = await c.threads(2000), time.perf_counter(), c.deployment.cpu_s()
        waits = sorted(await asyncio.gather(*(c.stream(thread, words=40, pause=0.25) for thread in ids)))
        return {
            "total_s": time.perf_counter() - began,
            "first_token_p95_ms": waits[1900] * 1e3,
            "cpu_s": c.deployment.cpu_s() - cpu,
            "memory_mb": c.deployment.memory_mb(),
        }


@measure("embedded", "postgres")
async def one_instance(mode):
    async with served(mode) as c:
        return await turns(c)


@measure("postgres")
async def two_workers(mode):
    async with served(mode, flags=["--workers", "2"]) as c:
        await asyncio.sleep(3)  # the first worker's answer says nothing of the second
        return await turns(c)


@measure("postgres", "redis")
async def split_roles(mode):
    async with served(mode, flags=["--role", "api"]) as c:
        environment = c.deployment.server.environ()
        command = [GRAPHDOCK, "serve", "--role", "worker", "--port", "0"]
        quiet = {"stdout": asyncio.subprocess.DEVNULL, "stderr": asyncio.subprocess.DEVNULL}
        worker = await asyncio.create_subprocess_exec(
            *command, cwd=c.deployment.folder, env=environment, **quiet
        )
        try:
            waits = [await c.stream(thread, words=5) for thread in await c.threads(15)]
            before = cpu_s(process := psutil.Process(worker.pid))
            figures = await turns(c, 2000)
            return figures | {
                "worker_cpu_ms": (cpu_s(process) - before) / 2,
                "first_token_ms": statistics.median(waits) * 1e3,
            }
        finally:
            worker.terminate()
            await worker.wait()


@measure("postgres")
async def load_on_the_database(mode):
    """What a one-step run asks of PostgreSQL, alone and among 64 clients."""
    async with served(mode) as c:
        url, figures = c.deployment.database_url, {}
        log = Path(next(file.path for file in c.deployment.services[0].open_files() if file.fd == 2))
        query(url, "ALTER SYSTEM SET log_statement = 'all'")
        query(url, "SELECT pg_reload_conf()")
        for name, count, clients in (("alone", 300, 1), ("among_64", 3000, 64)):
            ids = await c.threads(count)
            [(wal,)], stored = query(url, "SELECT pg_current_wal_lsn()::text"), c.deployment.stored_mb()
            start = log.stat().st_size
            await c.measure(lambda thread: c.turn(thread, words=20), ids, clients)
            lines = log.read_bytes()[start:]
            # A statement that is executed for many rows in one round trip is logged once for each.
            counts = {"statements": lines.count(b" LOG:  "), "commits": lines.count(b"statement: COMMIT")}
            [(written,)] = query(url, f"SELECT pg_current_wal_lsn() - '{wal}'")
            figures |= {f"{name}_{key}": value / count for key, value in counts.items()}
            figures |= {f"{name}_wal_kb": float(written) / count / 1e3}
        return figures | {"stored_kb": (c.deployment.stored_mb() - stored) * 1e3 / count}


async def rollback_stall_ms(c, thread):
    """The longest that another client waits to make a thread, while a run of this one is rolled back."""
    body = {"assistant_id": "chat", "input": order(words=1, delay=60), "stream_mode": ["messages-tuple"]}
    run = await c.call("POST", f"/threads/{thread}/runs", body)
    await asyncio.sleep(2)  # loading the conversation is the run's work, not the rollback's
    path = f"/threads/{thread}/runs/{run['run_id']}/cancel?action=rollback&wait=1"
    rollback, waits = asyncio.create_task(c.call("POST", path)), []
    while not rollback.done():
        waits.append(await timed_ms(c.threads(1)))
    await rollback
    return max(waits)


@measure("embedded", "postgres")
async def long_thread(mode):
    """2,000 turns with 300-word answers."""
    async with served(mode) as c:
        [thread], before = await c.threads(1), c.deployment.stored_mb()
        waits = [await timed_ms(c.turn(thread, words=300)) for _ in range(2000)]
        return {
            "turn_200_ms": statistics.median(waits[190:200]),
            "turn_2000_ms": statistics.median(waits[-10:]),
            "state_ms": await median_ms(lambda: c.call("GET", f"/threads/{thread}/state")),
            "stored_mb": c.deployment.stored_mb() - before,
            "rollback_stall_ms": await rollback_stall_ms(c, thread),
            "copy_ms": await timed_ms(c.call("POST", f"/threads/{thread}/copy")),
            "delete_ms": await timed_ms(c.call("DELETE", f"/threads/{thread}")),
        }


async def fill(environment, folder, count):
    database = make_database(load_settings(folder / "aegra.json", environ=environment))
    await database.open()
    await prepare(database, migrate=True)
    for start in range(0, count, 10_000):
        batch = [
            Thread(
                new_id(),
                "anonymous",
                now(),
                now(),
                now(),
                metadata={"app": "x", "team": n % 50, "user": n // 20},
            )
            for n in range(start, start + 10_000)
        ]
        await database.write(
            lambda connection, batch=batch: threads.insert_if_absent(connection, batch), bulk=True
        )
    await database.close()


@measure("embedded", "postgres")
async def million_threads(mode):
    with tempfile.TemporaryDirectory() as folder:
        environment = {"GRAPHDOCK_DATA_DIR": folder}
        if mode == "embedded":
            await fill(dict(environment), PROJECT, 1_000_000)
        async with served(mode, env=environment) as c:
            if url := c.deployment.database_url:
                await fill({"DATABASE_URL": url}, PROJECT, 1_000_000)
                query(url, "ANALYZE")
            searches = {
                "newest": {},
                "rare_label": {"metadata": {"user": 7}},
                "common_label": {"metadata": {"team": 7}},
                "both_labels": {"metadata": {"app": "x", "user": 7}},
                "no_match": {"metadata": {"user": "nobody"}},
                "status": {"status": "interrupted"},
                "values": {"values": {"topic": "none"}},
            }
            figures = {
                f"search_{name}_ms": await median_ms(
                    lambda body=body: c.call("POST", "/threads/search", body)
                )
                for name, body in searches.items()
            }
            figures["count_ms"] = await median_ms(lambda: c.call("POST", "/threads/count", {}), 3)
            return figures | await turns(c, 2000)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    for name in parser.parse_args().only:
        function, modes = MEASURES[name]
        for mode in modes:
            figures = uvloop.run(function(mode))
            print(
                f"{name}, {mode}:",
                ", ".join(f"{key} {value:.2f}" for key, value in figures.items()),
                flush=True,
            )


if __name__ == "__main__":
    main()
