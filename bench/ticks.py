"""How late crons fire when many share a tick, and how soon each run's webhook then arrives.

    .venv/bin/python bench/ticks.py [embedded] [postgres] [--crons 100 1000]

On PostgreSQL two instances compete for the ticks. Each cron must fire once, and each webhook arrive once.
"""

import argparse
import asyncio
import contextlib
import json
import shutil
import statistics
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import aiohttp
import uvloop
from aiohttp import web
from deployment import deploy
from workloads import Client, order

from tests.support import free_port
from tests.support.server import GRAPHDOCK

LOOPBACK = {"webhooks": {"url": {"require_https": False, "disable_loopback": False}}}


def summary(seconds: list[float]) -> str:
    return f"p50 {statistics.median(seconds) * 1e3:.0f} ms, max {max(seconds) * 1e3:.0f} ms"


async def measure(mode: str, deployment, count: int) -> None:
    arrivals, port = asyncio.Queue(), free_port()

    async def receive(request):
        arrivals.put_nowait((time.time(), await request.json()))
        return web.Response()

    receiver = web.ServerRunner(web.Server(receive))
    await receiver.setup()
    await web.TCPSite(receiver, "127.0.0.1", port).start()
    tick = int(time.time() + 3 + count / 50)
    cron = {
        "assistant_id": "chat",
        "schedule": f"{datetime.fromtimestamp(tick, UTC):%S %M %H} * * *",
        "input": order(words=20),
        "webhook": f"http://127.0.0.1:{port}/",
    }
    async with aiohttp.ClientSession(deployment.url) as http:
        client = Client(http, deployment, 1)
        await client.measure(lambda _: client.call("POST", "/runs/crons", cron), range(count), 16)
    assert time.time() < tick, "the crons were not all made before their tick"
    runs = [await arrivals.get() for _ in range(count)]
    await asyncio.sleep(1)
    await receiver.cleanup()
    assert arrivals.empty() and len({run["metadata"]["cron_id"] for _, run in runs}) == count

    late = [datetime.fromisoformat(run["created_at"]).timestamp() - tick for _, run in runs]
    told = [at - datetime.fromisoformat(run["run_ended_at"]).timestamp() for at, run in runs]
    print(f"{mode}, {count} crons: tick to run {summary(late)}; run's end to webhook {summary(told)}")


def main(mode: str, counts: list[int]) -> None:
    with contextlib.ExitStack() as stack:
        project = Path(stack.enter_context(tempfile.TemporaryDirectory()), "project")
        config = shutil.copytree(Path(__file__).with_name("project"), project) / "aegra.json"
        config.write_text(json.dumps(json.loads(config.read_text()) | LOOPBACK))
        flags = ["--workers", "2"] if mode == "postgres" else []
        deployment = stack.enter_context(deploy(GRAPHDOCK, mode, project, flags=flags))
        for count in counts:
            uvloop.run(measure(mode, deployment, count))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("modes", nargs="*", default=["embedded", "postgres"])
    parser.add_argument("--crons", type=int, nargs="+", default=[100, 1000])
    arguments = parser.parse_args()
    for each in arguments.modes:
        main(each, arguments.crons)
