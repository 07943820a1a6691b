"""The p95 of `turn` (16 clients, one-step runs) while 10,000 expired threads are swept, against just before.

    .venv/bin/python bench/sweep.py [embedded] [postgres] [--threads N] [--strategy delete keep_latest]

Each expired thread has had one turn. The sweep is the one that the timer runs, started by `POST /threads/prune`.
"""

import argparse
import asyncio
import statistics
import time
from itertools import product
from pathlib import Path

import aiohttp
import uvloop
from deployment import deploy
from workloads import Client, timed_ms

from graphdock.background.retention import FIRST_SWEEP_S
from tests.support.server import GRAPHDOCK

CLIENTS = 16
QUIET_S = 10
STRATEGIES = ["delete", "keep_latest"]
RARE_SWEEPS = {"AEGRA_THREAD_TTL": '{"sweep_interval_minutes": 600, "sweep_limit": 1000000}'}


async def p95_until(client: Client, over: asyncio.Future) -> float:
    waits = []

    async def take_turns():
        while not over.done():
            [thread] = await client.threads(1)
            waits.append(await timed_ms(client.turn(thread, words=20)))

    await asyncio.gather(*(take_turns() for _ in range(CLIENTS)))
    return statistics.quantiles(waits, n=20)[-1]


async def measure(mode: str, deployment, count: int, strategy: str) -> None:
    async with aiohttp.ClientSession(deployment.url, timeout=aiohttp.ClientTimeout(3600)) as http:
        client = Client(http, deployment, 1)

        async def add_expired(_):
            [thread] = await client.threads(1, ttl={"ttl": 0.001, "strategy": strategy})
            await client.turn(thread, words=20)

        await asyncio.sleep(FIRST_SWEEP_S + 1)  # or the timer would take threads that this sweep is to count
        await client.measure(add_expired, range(count), CLIENTS)
        before = await p95_until(client, asyncio.create_task(asyncio.sleep(QUIET_S)))
        began, sweep = time.perf_counter(), asyncio.create_task(client.call("POST", "/threads/prune"))
        during = await p95_until(client, sweep)
        assert sum(sweep.result().values()) == count, sweep.result()
        print(
            f"{mode}: {strategy} of {count:,} threads took {time.perf_counter() - began:.1f} s; p95 of turn "
            f"{before:.1f} ms before, {during:.1f} ms during: {during / before:.2f}x"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("modes", nargs="*", default=["embedded", "postgres"])
    parser.add_argument("--threads", type=int, default=10_000)
    parser.add_argument("--strategy", nargs="+", choices=STRATEGIES, default=STRATEGIES)
    arguments = parser.parse_args()
    project = Path(__file__).with_name("project")
    for each, strategy in product(arguments.modes, arguments.strategy):
        with deploy(GRAPHDOCK, each, project, env=RARE_SWEEPS) as deployed:
            uvloop.run(measure(each, deployed, arguments.threads, strategy))
