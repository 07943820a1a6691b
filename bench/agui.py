"""CPU time and bytes for one streamed answer over AG-UI, on graphdock and on Idun Engine.

    python bench/agui.py path/to/graphdock path/to/idun [--tokens 500] [--answers 20] [--pause 0] [--clients 1]

Both serve the same config.yaml, with SQLite. Every answer is checked. The last row is LangGraph alone in this
process, with no checkpointer or server: no server can go below it. For a model that pauses as real ones do, try
`--tokens 200 --pause 0.02`, with `--answers 3` and with `--answers 40 --clients 20`.
"""

import argparse
import asyncio
import contextlib
import json
import random
import shutil
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil
import uvloop
from deployment import NO_TELEMETRY, Deployment, answers
from workloads import order

from tests.support import clean_environment
from tests.support.process import Process

PROJECT = Path(__file__).parent / "project"
WARM_UP = 3


@contextlib.contextmanager
def serve(cli):
    with tempfile.TemporaryDirectory() as root:
        folder = shutil.copytree(PROJECT, Path(root) / "project")
        server = Process(folder)
        agent = {
            "name": "chat",
            "graph_definition": "./graphs.py:chat_builder",
            "checkpointer": {"type": "sqlite", "db_url": "sqlite:///chat.db"},
        }
        config = {"server": {"api": {"port": server.port}}, "agent": {"type": "LANGGRAPH", "config": agent}}
        (folder / "config.yaml").write_text(json.dumps(config))
        is_idun = Path(cli).name == "idun"
        verb = ["agent", "serve", "--source", "file", "--path"] if is_idun else ["serve", "--config"]
        environment = clean_environment(NO_TELEMETRY | {"IDUN_TELEMETRY_ENABLED": "false"})
        server.spawn([cli, *verb, "config.yaml"], env=environment)
        try:
            url = f"http://127.0.0.1:{server.port}"
            server.wait_until(lambda: answers(f"{url}/health"))
            yield Deployment(url, folder, psutil.Process(server.pid), [], None, 0)
        finally:
            server.kill()


def ask(http, tokens, pause):
    """The size of the stream."""
    message = {"id": "question", "role": "user", "content": json.dumps({"words": tokens, "pause": pause})}
    ids = {"threadId": str(uuid.uuid4()), "runId": str(uuid.uuid4())}
    body = {**ids, "messages": [message], "state": {}, "tools": [], "context": [], "forwardedProps": {}}
    stream = http.post("/agent/run", json=body).raise_for_status().content
    events = [json.loads(line[5:]) for line in stream.split(b"\n") if line.startswith(b"data:")]
    text = "".join(event["delta"] for event in events if event["type"] == "TEXT_MESSAGE_CONTENT")
    assert events[-1]["type"] == "RUN_FINISHED" and text.count("~") == tokens, events[-1]
    return len(stream)


def delay(n, options):
    """Clients start out of step, so that their tokens and their writes do not all fall together."""
    return random.Random(n).random() / 2 if 0 < n < options.clients else 0


async def alone(options):
    sys.path.append(str(PROJECT))
    from graphs import chat

    async def answer(pause):
        parts = chat.astream(order(words=options.tokens, pause=pause), stream_mode="messages")
        assert sum([chunk.content.count("~") async for chunk, _ in parts]) == options.tokens

    async def client(n):
        await asyncio.sleep(delay(n, options))
        for _ in range(n, options.answers, options.clients):
            await answer(options.pause)

    await answer(0)
    before = time.process_time()
    await asyncio.gather(*map(client, range(options.clients)))
    return (time.process_time() - before) * 1000 / options.answers


def measure(cli, options):
    with serve(cli) as server, httpx.Client(base_url=server.url, timeout=300) as http:
        for _ in range(WARM_UP):
            ask(http, options.tokens, 0)

        def answer(n):
            time.sleep(delay(n, options))
            return ask(http, options.tokens, options.pause)

        before = server.cpu_s()
        with ThreadPoolExecutor(options.clients) as pool:
            size = sum(pool.map(answer, range(options.answers)))
        return (server.cpu_s() - before) * 1000 / options.answers, size / 1000 / options.answers


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("servers", nargs="+", help="the `graphdock` and `idun` commands")
    parser.add_argument("--tokens", type=int, default=500)
    parser.add_argument("--answers", type=int, default=20)
    parser.add_argument("--pause", type=float, default=0, help="seconds between the model's tokens")
    parser.add_argument("--clients", type=int, default=1, help="how many answers are streamed at once")
    options = parser.parse_args()
    print(f"{'server':12}{'cpu_ms':>10}{'kB':>10}{'cpu ratio':>12}{'kB ratio':>10}")
    figures = []
    for cli in options.servers:
        try:
            cpu, size = measure(str(Path(shutil.which(cli) or cli).absolute()), options)
        except AssertionError as error:
            if not figures:
                raise
            print(f"{Path(cli).name:12}failed: {error}")
            continue
        figures.append((cpu, size))
        print(
            f"{Path(cli).name:12}{cpu:10.1f}{size:10.1f}{cpu / figures[0][0]:12.1f}{size / figures[0][1]:10.1f}"
        )
    floor = uvloop.run(alone(options))
    print(f"{'langgraph':12}{floor:10.1f}{'':10}{floor / figures[0][0]:12.1f}")


if __name__ == "__main__":
    main()
