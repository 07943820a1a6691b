"""Semantic search over 100,000 items of 384 dimensions: time over HTTP, and recall@10 against an exact calculation.

    .venv/bin/python bench/semantic.py [embedded] [postgres] [--items N]

The vectors are real: all-MiniLM-L6-v2 on lines of prose from the docstrings of the installed packages. They are
computed once, which takes some minutes, and kept in the temporary folder. The server looks them up by number, so
no time includes the model. The items are indexed by `graphdock store reindex`.
"""

import argparse
import asyncio
import contextlib
import json
import random
import re
import statistics
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
from deployment import deploy
from langgraph.store.base import PutOp

from graphdock.config.load import load_settings
from graphdock.storage.setup import make_database, prepare
from graphdock.storage.store.store import make_store
from tests.support import Postgres, clean_environment
from tests.support.server import GRAPHDOCK

QUERIES = 100
PROSE = re.compile(r"^ +([A-Za-z][a-z]+(?: [\w'`(),.-]+){5,11})$", re.MULTILINE)
GRAPH = """
from langgraph.graph import MessagesState, StateGraph
graph = StateGraph(MessagesState).add_node("n", lambda state: None).add_edge("__start__", "n")
"""
EMBED = """
import numpy
vectors = numpy.load({path!r}, mmap_mode="r")
async def embed(texts):
    return vectors[[int(text) for text in texts]]
"""
# Each is a namespace prefix, a filter, and which item numbers the two select.
SEARCHES = {
    "all items": ([], None, lambda n: n >= 0),
    "a namespace of 20%": (["0"], None, lambda n: n % 5 == 0),
    "a namespace of 10%": (["0", "0"], None, lambda n: n % 10 == 0),
    "a namespace of 1%": (["0", "0", "0"], None, lambda n: n % 100 == 0),
    "a namespace of 0.1%": (["0", "0", "0", "0"], None, lambda n: n % 1000 == 0),
    "a filter for 14%": ([], {"day": 3}, lambda n: n % 7 == 3),
}


def real_vectors(count: int) -> Path:
    path = Path(tempfile.gettempdir(), f"graphdock-bench-minilm-{count}.npy")
    if not path.exists():
        from tests.store.project.minilm import embed

        files = (
            file for key in ("stdlib", "purelib") for file in Path(sysconfig.get_path(key)).rglob("*.py")
        )
        lines = sorted({line for file in files for line in PROSE.findall(file.read_text(errors="replace"))})
        texts = random.Random(1).sample(lines, count)
        order = sorted(
            range(count), key=lambda n: len(texts[n])
        )  # batches of like length need little padding
        vectors = np.empty((count, 384), np.float32)
        for start in range(0, count, 128):
            vectors[order[start : start + 128]] = embed([texts[n] for n in order[start : start + 128]])
        np.save(path, vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    return path


async def fill(config: Path, env: dict, count: int) -> None:
    settings = load_settings(config, environ=dict(env))
    database = make_database(settings)
    await database.open()
    await prepare(database, migrate=True)
    store = make_store(database, settings)
    for start in range(0, count, 1000):
        await store.abatch(
            PutOp(tuple(str(n % m) for m in (5, 10, 100, 1000)), str(n), {"text": str(n), "day": n % 7})
            for n in range(start, min(start + 1000, count))
        )
    await database.close()


def search(http: httpx.Client, vectors: np.ndarray, count: int, prefix, conditions, selects) -> str:
    selected = np.flatnonzero(selects(np.arange(count)))
    scores = vectors[count:] @ vectors[:count].T
    waits, recalls = [], []
    for n in range(QUERIES):
        body = {"namespace_prefix": prefix, "filter": conditions, "query": str(count + n), "limit": 10}
        began = time.perf_counter()
        reply = http.post("/store/items/search", json=body)
        waits.append((time.perf_counter() - began) * 1e3)
        found = [int(item["key"]) for item in reply.raise_for_status().json()["items"]]
        assert len(set(found)) == 10 and all(map(selects, found))
        tenth = np.sort(scores[n, selected])[-10]
        recalls.append(np.mean(scores[n, found] >= tenth - 1e-6))  # an item that ties with the tenth counts
    p50, p95 = statistics.median(waits), statistics.quantiles(waits, n=20)[-1]
    return (
        f"p50 {p50:5.1f} ms   p95 {p95:5.1f} ms   first {waits[0]:6.1f} ms   recall@10 {np.mean(recalls):.3f}"
    )


def measure(mode: str, count: int, path: Path) -> None:
    with contextlib.ExitStack() as stack:
        project, data = (Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in range(2))
        url = (
            stack.enter_context(Postgres(fsync=True)).url() if mode == "postgres" else f"sqlite:///{data}/db"
        )
        env, config, file = {"DATABASE_URL": url}, {"graphs": {"g": "./g.py:graph"}}, project / "aegra.json"
        (project / "g.py").write_text(GRAPH)
        (project / "embed.py").write_text(EMBED.format(path=str(path)))
        file.write_text(json.dumps(config))
        asyncio.run(fill(file, env, count))

        index = {"dims": 384, "embed": "./embed.py:embed", "fields": ["text"]}
        file.write_text(json.dumps(config | {"store": {"index": index}}))
        began = time.perf_counter()
        subprocess.run([GRAPHDOCK, "store", "reindex"], cwd=project, env=clean_environment(env), check=True)
        print(f"{mode}: reindex {time.perf_counter() - began:.0f} s", flush=True)

        deployment = stack.enter_context(deploy(GRAPHDOCK, "embedded", project, env=env))
        http = stack.enter_context(httpx.Client(base_url=deployment.url, timeout=60))
        vectors = np.load(path)
        for name, case in SEARCHES.items():
            print(f"{mode}: {name:20} {search(http, vectors, count, *case)}", flush=True)
        print(f"{mode}: the server's memory {deployment.memory_mb():.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("modes", nargs="*", default=["embedded", "postgres"])
    parser.add_argument("--items", type=int, default=100_000)
    arguments = parser.parse_args()
    vectors_path = real_vectors(arguments.items + QUERIES)
    for each in arguments.modes:
        measure(each, arguments.items, vectors_path)
