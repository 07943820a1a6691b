"""Many threads from one, and the cost of importing them."""

import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from typing import NamedTuple

import psutil
from langgraph.checkpoint.sqlite import SqliteSaver

from tests.importing.support import graphs_as, say
from tests.support import clean_environment
from tests.support.server import GRAPHDOCK


class Cost(NamedTuple):
    output: str
    seconds: float
    cpu_s: float
    peak_mb: float


def sqlite_saver_with(path, threads: int, turns: int = 1):
    with SqliteSaver.from_conn_string(str(path)) as saver:
        graph = graphs_as("chat").chat.compile(saver)
        for turn in range(turns):
            graph.invoke(say(f"{turn} " + "words " * 80), {"configurable": {"thread_id": "t"}})
    with closing(sqlite3.connect(path)) as file, file:
        numbers = f"WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {threads})"
        for table in ("checkpoints", "writes"):
            rest = ", ".join(row[1] for row in file.execute(f"PRAGMA table_info({table})") if row[0])
            file.execute(f"{numbers} INSERT INTO {table} SELECT 't' || i, {rest} FROM n, {table}")
            file.execute(f"DELETE FROM {table} WHERE thread_id = 't'")
    return path


def start_import(project, *arguments, env=None) -> subprocess.Popen:
    return subprocess.Popen(
        [GRAPHDOCK, "import", *map(str, arguments)],
        cwd=project,
        env=clean_environment(env),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def cost_of_import(project, *arguments, env=None) -> Cost:
    started, peak = time.perf_counter(), 0
    with start_import(project, *arguments, env=env) as process, ThreadPoolExecutor(1) as reader:
        output, watched = reader.submit(process.stdout.read), psutil.Process(process.pid)
        while not wait([output], timeout=0.1).done:
            peak = max(peak, watched.memory_info().rss)
        cpu_s = sum(watched.cpu_times()[:2])
    assert process.returncode == 0, output.result()
    return Cost(output.result(), time.perf_counter() - started, cpu_s, peak / 1e6)
