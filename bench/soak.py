"""A mixed load under random kills, freezes, cancels, rival runs and reconnects, checked afterwards from outside.

It exits with 1 unless every acknowledged run has ended, every input took effect once, no thread is busy, and
the memory, tasks and connections of an instance that lived throughout are flat.
"""

import argparse
import asyncio
import contextlib
import json
import random
import shutil
import signal
import statistics
import sys
import tempfile
import time
import uuid
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
import psutil
from deployment import MODES

from tests.support import Postgres, Redis, query
from tests.support.server import GRAPHDOCK, Server

PROJECT = Path(__file__).with_name("soak_project")
RUNS_A_THREAD = 15
OUTAGE = (aiohttp.ClientError, TimeoutError)


@dataclass
class Sent:
    thread: str
    tag: str
    steps: list
    """What a run that nobody stops must leave."""
    run_ids: list = field(default_factory=list)
    stop: str | None = None
    """`unknown` if a request's answer was lost, so that it may or may not have been stored."""

    @property
    def input(self):
        return {"tag": self.tag, "ask": "b!" in self.steps, "log": [{"tag": self.tag, "step": "in"}]}


class Load:
    def __init__(self, http, servers):
        self.http, self.servers = http, servers
        self.sent, self.counts, self.faults = [], Counter(), []

    def url(self):
        return random.choice(self.servers).url

    async def once(self, method, path, body=None):
        """The status and the JSON of one request, or None for both if the answer was lost."""
        while True:
            try:
                async with self.http.request(method, self.url() + path, json=body) as response:
                    data = await response.read()
                    if response.status == 500:
                        self.faults.append(f"500 from {method} {path}")
                    return (
                        (None, None)
                        if response.status >= 500
                        else (response.status, json.loads(data or "null"))
                    )
            except aiohttp.ClientConnectorError:  # nothing was sent
                await asyncio.sleep(0.1)
            except OUTAGE:
                return None, None

    async def insist(self, method, path, body=None):
        while (answer := await self.once(method, path, body))[0] is None:
            await asyncio.sleep(0.1)
        return answer

    async def user(self, until):
        while time.monotonic() < until:
            thread = str(uuid.uuid4())
            stop = await self.race(thread)  # whose runs create the thread
            await self.insist("POST", "/threads", {"thread_id": thread, "if_exists": "do_nothing"})
            for _ in range(RUNS_A_THREAD):
                if time.monotonic() < until and stop != "unknown":
                    stop = await (self.race if random.random() < 0.1 else self.act)(thread)

    def new(self, thread, ask=False):
        self.sent.append(sent := Sent(thread, uuid.uuid4().hex, ["in", "a", "b!" if ask else "b", "c"]))
        return sent

    async def race(self, thread):
        """Three clients start a run on one thread at once."""
        strategy = random.choice(["enqueue", "reject", "interrupt", "rollback"])
        self.counts[f"rivals that {strategy}"] += 1

        async def rival():
            sent = self.new(thread)
            sent.stop = strategy if strategy in ("interrupt", "rollback") else None
            fields = {"input": sent.input, "multitask_strategy": strategy, "if_not_exists": "create"}
            if path := await self.start(sent, **fields):
                await self.insist("GET", f"{path}/join")
            return sent.stop

        return "unknown" if "unknown" in await asyncio.gather(rival(), rival(), rival()) else None

    async def act(self, thread):
        action = random.choices(["stream", "join", "ask", "interrupt", "rollback"], [5, 2, 2, 1, 1])[0]
        sent = self.new(thread, ask=action == "ask")
        self.counts[action] += 1
        if not (path := await self.start(sent, input=sent.input)):
            return sent.stop
        if action == "stream":
            await self.follow(sent, path)
        elif action in ("interrupt", "rollback"):
            await asyncio.sleep(random.random())
            sent.stop = action
            await self.insist("POST", f"{path}/cancel?action={action}")
        await self.insist("GET", f"{path}/join")
        if action == "ask" and (path := await self.start(sent, command={"resume": "!"})):
            await self.insist("GET", f"{path}/join")
        return sent.stop

    async def start(self, sent, **fields):
        durability = random.choice(["async", "async", "sync", "exit"])
        body = {"assistant_id": "work", "stream_mode": "custom", "durability": durability, **fields}
        status, run = await self.once("POST", f"/threads/{sent.thread}/runs", body)
        if status is None or (status == 409 and fields.get("multitask_strategy") == "reject"):
            sent.stop = "refused" if status else "unknown"
            return None
        sent.run_ids.append(run["run_id"])
        return f"/threads/{sent.thread}/runs/{run['run_id']}"

    async def follow(self, sent, path):
        """Read a run's stream, leaving it every few events for another instance."""
        last, ticks, attempts = -1, [], 0
        while True:
            self.counts["reconnects"] += 1
            with contextlib.suppress(*OUTAGE, asyncio.IncompleteReadError):
                async with self.http.get(
                    f"{self.url()}{path}/stream", headers={"Last-Event-ID": str(last)}
                ) as response:
                    for _ in range(random.randint(2, 9) if response.status == 200 else 0):
                        if not (frame := (await response.content.readuntil(b"\n\n")).decode()).endswith(
                            "\n\n"
                        ):
                            break
                        fields = dict(line.split(": ", 1) for line in frame.strip().splitlines())
                        if "id" in fields:
                            if int(fields["id"]) <= last:
                                self.faults.append(f"{path}: event {fields['id']} came after {last}")
                            last = int(fields["id"])
                        if fields.get("event") == "metadata":
                            attempts = json.loads(fields["data"])["attempt"]
                        elif fields.get("event") == "custom":
                            ticks.append(json.loads(fields["data"])["tick"])
                        elif fields.get("event") == "end":
                            self.counts["streams that saw a second attempt"] += attempts > 1
                            if attempts == 1 and ticks != [f"{name}{n}" for name in "abc" for n in range(5)]:
                                self.faults.append(f"{path}: the stream was {ticks}")
                            return
            await asyncio.sleep(0.02)

    async def check(self):
        for thread in {sent.thread for sent in self.sent}:
            for _ in range(600):
                if (record := (await self.insist("GET", f"/threads/{thread}"))[1])["status"] != "busy":
                    break
                await asyncio.sleep(0.1)
            else:
                self.faults.append(f"thread {thread} is still busy")
            log = (await self.insist("GET", f"/threads/{thread}/state"))[1]["values"].get("log", [])
            if log != (recorded := (record["values"] or {}).get("log", [])):
                stops = [sent.stop for sent in self.sent if sent.thread == thread]
                self.faults.append(
                    f"thread {thread}: after {stops}, its record is {recorded}, its state {log}"
                )
            runs = {
                run["run_id"]: run["status"]
                for run in (
                    await self.insist("GET", f"/threads/{thread}/runs?limit=99&select=run_id,status")
                )[1]
            }
            for sent in (sent for sent in self.sent if sent.thread == thread):
                self.check_run(
                    sent,
                    [entry["step"] for entry in log if entry["tag"] == sent.tag],
                    [runs.get(id_) for id_ in sent.run_ids],
                )

    def check_run(self, sent, steps, statuses):
        finished = set(statuses) <= {"success"}
        allowed = {
            None: finished and steps == sent.steps,
            "unknown": finished,
            "refused": steps == [],
            "interrupt": steps == sent.steps if finished else statuses == ["interrupted"],
            "rollback": steps == sent.steps if finished else (statuses, steps) == ([None], []),
        }[sent.stop]
        self.counts["acknowledged runs"] += len(statuses)
        if not allowed or steps != sent.steps[: len(steps)]:
            self.faults.append(f"thread {sent.thread}: {sent} ended as {statuses} with {steps}")


async def disturb(load, victims, services, until):
    while await asyncio.sleep(random.uniform(5, 15), time.monotonic() < until - 20):
        fault = random.choices(["kill", "terminate", "freeze", "service"], [4, 2, 1, 1 if services else 0])[0]
        victim = random.choice(services if fault == "service" else victims)
        load.counts[f"{fault} {type(victim).__name__}"] += 1
        if fault == "freeze":
            victim.signal(signal.SIGSTOP)
            await asyncio.sleep(12)
            victim.signal(signal.SIGCONT)
            continue
        await asyncio.to_thread(victim.stop if fault == "terminate" else victim.kill)
        await asyncio.sleep(random.uniform(0, 3))
        await asyncio.to_thread(victim.start)


async def watch(http, server, postgres, until):
    samples = []
    while await asyncio.sleep(5, time.monotonic() < until):
        with contextlib.suppress(*OUTAGE, OSError, KeyError, psutil.Error):
            async with http.post(
                f"{server.url}/runs/wait", json={"assistant_id": "vitals", "input": {"tasks": 0}}
            ) as response:
                sample = {"tasks": (await response.json())["tasks"]}
            process = psutil.Process(server.pid)
            sample |= {"memory_mb": process.memory_info().rss / 1e6, "open_files": process.num_fds()}
            if postgres:
                with contextlib.suppress(Exception):  # it may be down just now
                    sql = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'graphdock'"
                    sample["connections"] = (await asyncio.to_thread(query, postgres.url(), sql))[0][0]
            samples.append(sample)
    return samples


def growth(samples, faults):
    """The second quarter, when everything has warmed up, against the last."""
    quarter = len(samples) // 4
    for name, slack in (("memory_mb", 15), ("tasks", 40), ("open_files", 20), ("connections", 8)):
        early, late = (
            [sample[name] for sample in part if name in sample]
            for part in (samples[quarter : 2 * quarter], samples[-quarter:])
        )
        if early and late:
            before, after = statistics.median(early), statistics.median(late)
            print(f"{name}: {before:.0f} -> {after:.0f}")
            if after > before + slack:
                faults.append(f"{name} grew from {before:.0f} to {after:.0f}")


async def soak(servers, services, args):
    until = time.monotonic() + args.minutes * 60
    timeout = aiohttp.ClientTimeout(total=None, sock_read=30)
    async with aiohttp.ClientSession(
        timeout=timeout, connector=aiohttp.TCPConnector(limit=0, force_close=True)
    ) as http:
        load = Load(http, servers)
        async with asyncio.timeout(args.minutes * 60 + 600):
            samples, *_ = await asyncio.gather(
                watch(http, servers[0], services[0] if services else None, until),
                disturb(load, servers[1:] or servers, services, until),
                *(load.user(until) for _ in range(args.users)),
            )
            await load.check()
    growth(samples, load.faults)
    load.faults += [
        f"{server.port} logged: {line[:3000]}"
        for server in servers
        for line in server.log.splitlines()
        if '"level":"error"' in line
    ]
    print(*(f"{name}: {count}" for name, count in sorted(load.counts.items())), sep="\n")
    print(*load.faults[:20], f"{len(load.faults)} faults", sep="\n")
    return bool(load.faults)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "mode", choices=MODES, help="three instances, but one when embedded, which is then the victim"
    )
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--users", type=int, default=30)
    args = parser.parse_args()
    with contextlib.ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        env = {
            "ENV_MODE": "PRODUCTION",
            "LOG_LEVEL": "WARNING",
            "EVENT_RETENTION_SECONDS": "90",
            "BG_JOB_MAX_RETRIES": "9",
        }
        services, servers = [], []
        if args.mode != "embedded":
            services.append(stack.enter_context(Postgres(fsync=True)))
            env["DATABASE_URL"] = services[0].url()
        if args.mode == "redis":
            services.append(stack.enter_context(Redis()))
            env |= services[1].env
        for n in range(3 if services else 1):
            servers.append(
                Server(shutil.copytree(PROJECT, root / str(n)), [GRAPHDOCK, "serve"], [], env, None, "/ready")
            )
            stack.callback(servers[-1].close)
            servers[-1].start()
        return asyncio.run(soak(servers, services, args))


if __name__ == "__main__":
    sys.exit(main())
