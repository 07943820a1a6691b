"""Faults of every kind, at moments that no test chose, while users keep talking.

FAULT_ROUNDS and FAULT_SEED make a longer or a different run.
"""

import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import httpx
import pytest

from tests.conformance.support import contents
from tests.faults.cluster import SHORT_LEASE, SHORT_LEASE_S, STEPS
from tests.support import eventually

ROUNDS = int(os.environ.get("FAULT_ROUNDS", 1))
SEED = int(os.environ.get("FAULT_SEED", 1))


def converse(servers, thread_id: str, durability: str, enough: threading.Event) -> list[str]:
    """Sends turns, some of which queue, and returns the tags of those that were acknowledged."""
    acknowledged, turn = [], 0
    while not enough.wait(0.7):
        turn += 1
        tag = f"turn{turn}"
        input = {"tag": tag, "messages": [("user", f"{tag}:input")]}
        body = {"assistant_id": "chat", "input": input, "metadata": {"tag": tag}, "durability": durability}
        with suppress(httpx.TransportError):
            reply = servers[turn % 2].http.post(f"/threads/{thread_id}/runs", json=body, timeout=2)
            assert reply.status_code in (200, 503), reply.text
            if reply.is_success:
                acknowledged.append(tag)
    return acknowledged


def at_rest(client, thread_id: str) -> tuple[list, dict, dict] | None:
    """A thread's runs, record and state, as of one moment. A turn whose sender gave up may be stored late."""
    runs = client.runs.list(thread_id, limit=1000)
    if any(run["status"] in ("pending", "running") for run in runs):
        return None
    thread, state = client.threads.get(thread_id), client.threads.get_state(thread_id)
    return (runs[::-1], thread, state) if client.runs.list(thread_id, limit=1000) == runs else None


@pytest.mark.timeout(180 * ROUNDS)
def test_every_acknowledged_turn_is_in_its_conversation_once(make_cluster, private_postgres, private_redis):
    env = {"DATABASE_URL": private_postgres.url(), "WORKER_DRAIN_TIMEOUT": 0.2, "BG_JOB_MAX_RETRIES": 100}
    servers = make_cluster(env | SHORT_LEASE | private_redis.env).start_many(2)
    client, dice, enough = servers[0].client, random.Random(SEED), threading.Event()
    threads = [client.threads.create()["thread_id"] for _ in range(9)]

    def crash(server):
        server.kill()
        server.start()

    def freeze(server):
        server.signal(signal.SIGSTOP)
        time.sleep(SHORT_LEASE_S + 2)
        server.signal(signal.SIGCONT)

    def redeploy(server):
        server.restart()

    def crash_the_services(server):
        for service in (private_postgres, private_redis):
            service.kill()
            service.start()

    with ThreadPoolExecutor(len(threads)) as users:
        durabilities = ["sync", "async", "exit"] * 3
        talks = [
            users.submit(converse, servers, *talk, enough) for talk in zip(threads, durabilities, strict=True)
        ]
        try:
            for _ in range(ROUNDS):
                for fault in dice.sample([crash, freeze, redeploy, crash_the_services], 4):
                    time.sleep(dice.uniform(1, 2))
                    fault(dice.choice(servers))
        finally:
            enough.set()

    for server in servers:
        server.wait_ready()
    eventually(lambda: client.threads.count(status="busy") == 0, 90 * ROUNDS)
    for thread_id, talk in zip(threads, talks, strict=True):
        runs, thread, state = eventually(partial(at_rest, client, thread_id))
        tags = [run["metadata"]["tag"] for run in runs]
        assert {run["status"] for run in runs} == {"success"}
        assert len(set(tags)) == len(tags)
        assert set(tags) >= set(talk.result()) != set()
        said = [f"{tag}:{step}" for tag in tags for step in ("input", *STEPS)]
        assert contents(state["values"]) == contents(thread["values"]) == said
