"""What auth costs: a `turn` with and without a handler and filter, and a user's search among 100,000 threads.

    .venv/bin/python bench/isolation.py [--only turn|search] [--modes embedded postgres] [--threads N]

Targets: at most 10% more for a turn, and 10 ms for a search.
"""

import argparse
import asyncio
import contextlib
import json
import shutil
import statistics
import tempfile
from collections import Counter
from pathlib import Path

import aiohttp
from deployment import deploy
from workloads import Client, timed_ms, turn

from tests.support.server import GRAPHDOCK

AUTH = """
from langgraph_sdk import Auth

auth = Auth()

@auth.authenticate
async def authenticate(headers):
    return {"identity": headers["authorization"].removeprefix("Bearer ")}

@auth.on
async def own(ctx, value):
    mine = {"owner": ctx.user.identity}
    value.setdefault("metadata", {}).update(mine)
    return mine
"""
SCOPES = ("owner", "handlers")
# Their shares of all threads, oldest first. The old ones are hardest: a scan by date meets them last.
USERS = {"oldest 5%": 0.05, "old 1.9%": 0.019, "old 0.1%": 0.001}
OTHER_USERS = 1000


def make_project(folder):
    project = shutil.copytree(Path(__file__).parent / "project", folder / "project")
    config = json.loads((project / "aegra.json").read_text())
    (project / "auth.py").write_text(AUTH)
    for scope in SCOPES:
        auth = {"path": "./auth.py:auth", "scope": scope}
        (project / f"{scope}.json").write_text(json.dumps(config | {"auth": auth}))
    return project


def session(deployment, user="alice"):
    return aiohttp.ClientSession(deployment.url, headers={"Authorization": f"Bearer {user}"})


async def turn_cpu_ms(deployment):
    async with session(deployment) as http:
        return (await turn(Client(http, deployment, 1)))["cpu_ms"]


def compare_turns(project, mode, rounds):
    with contextlib.ExitStack() as stack:
        configs = ("aegra.json", "handlers.json")
        servers = [stack.enter_context(deploy(GRAPHDOCK, mode, project, config)) for config in configs]
        # They take turns, so that both meet the same noise. The first round warms them up.
        pairs = [[asyncio.run(turn_cpu_ms(server)) for server in servers] for _ in range(rounds + 1)][1:]
    plain, guarded = map(statistics.median, zip(*pairs, strict=True))
    more = statistics.median(with_auth / without - 1 for without, with_auth in pairs)
    print(f"{mode}: turn {plain:.2f} ms of CPU without auth, {guarded:.2f} with: {more:+.1%}")


async def search_ms(deployment, total):
    owners = [user for user, share in USERS.items() for _ in range(round(total * share))]
    owners += [f"user {number % OTHER_USERS}" for number in range(total - len(owners))]
    counts = Counter(owners)
    async with session(deployment) as http:

        async def call(user, path, body):
            async with http.post(path, json=body, headers={"Authorization": f"Bearer {user}"}) as reply:
                reply.raise_for_status()
                return await reply.json()

        async def fill(queue):
            for user in queue:
                await call(user, "/threads", {"metadata": {"graph_id": "chat"}})

        async def search(user):
            # What a chat page sends for its list of conversations.
            found = await call(user, "/threads/search", {"limit": 20, "metadata": {"graph_id": "chat"}})
            assert [thread["metadata"]["owner"] for thread in found] == [user] * min(20, counts[user])

        queue = iter(owners)
        await asyncio.gather(*(fill(queue) for _ in range(64)))
        users = [*USERS, "user 7"]
        return {user: statistics.median([await timed_ms(search(user)) for _ in range(40)]) for user in users}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["turn", "search"])
    parser.add_argument("--modes", nargs="+", default=["embedded", "postgres"])
    parser.add_argument("--scopes", nargs="+", default=SCOPES)
    parser.add_argument("--threads", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        project = make_project(Path(folder))
        for mode in options.modes:
            if options.only != "search":
                compare_turns(project, mode, options.rounds)
            for scope in options.scopes if options.only != "turn" else ():
                with deploy(GRAPHDOCK, mode, project, f"{scope}.json") as deployment:
                    figures = asyncio.run(search_ms(deployment, options.threads))
                shown = ", ".join(f"{user} {ms:.1f}" for user, ms in figures.items())
                print(f"{mode}, scope {scope}: median ms of a search among {options.threads:,}: {shown}")


if __name__ == "__main__":
    main()
