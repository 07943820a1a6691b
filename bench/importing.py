"""The rate and the peak memory of `graphdock import`, for 1,000 and 10,000 threads of three turns each.

    .venv/bin/python bench/importing.py [--threads 1000 10000]

One conversation is held with the real Aegra, and one with LangGraph's SQLite saver. SQL then multiplies each.
A rate counts the whole command, with its start and the reading back of every thread.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

sys.path.append(str(Path(__file__).resolve().parent.parent))
from tests.importing import aegra
from tests.importing.multiply import cost_of_import, sqlite_saver_with
from tests.importing.support import copy_of_project
from tests.support import Postgres, Servers, query

TABLES = ("thread", "runs", "checkpoints", "checkpoint_blobs", "checkpoint_writes")


def grow(url, have, want):
    for table in TABLES:
        ids = "'thread_id', 't' || n, 'run_id', (to_jsonb(t) ->> 'run_id') || n"
        query(
            url,
            f"INSERT INTO {table} SELECT copy.* FROM generate_series({have + 1}, {want}) n, {table} t, "
            f"jsonb_populate_record(t, jsonb_build_object({ids})) copy WHERE t.thread_id = 'ada-chat'",
        )
    query(url, "ANALYZE")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1000, 10_000])
    sizes = sorted(parser.parse_args().threads)
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        folders = SimpleNamespace(mktemp=lambda name: Path(tempfile.mkdtemp(dir=scratch)))
        project, source = copy_of_project(Path(scratch)), postgres.create_database()
        with Servers(folders, []) as serve:
            aegra.fill(serve, source)
        print(f"{'':<28}{'threads':>8}{'per second':>12}{'CPU ms each':>13}{'peak MB':>9}")
        for size in sizes:
            grow(source, query(source, "SELECT count(*) FROM thread")[0][0], size)
            saver = sqlite_saver_with(project / f"saver{size}.db", size, turns=3)
            embedded = {"GRAPHDOCK_DATA_DIR": f"data{size}"}
            cases = {
                "Aegra to PostgreSQL": ([source], {"DATABASE_URL": postgres.create_database()}),
                "SQLite saver to SQLite": ([saver, "--graph", "chat", "--owner", "ada"], embedded),
                "SQLite to PostgreSQL": (
                    [f"data{size}/graphdock.db"],
                    {"DATABASE_URL": postgres.create_database()},
                ),
            }
            for name, (arguments, env) in cases.items():
                cost = cost_of_import(project, *arguments, env=env)
                assert f"threads: {size:,} of {size:,}" in cost.output
                rate, cpu = size / cost.seconds, 1000 * cost.cpu_s / size
                print(f"{name:<28}{size:>8,}{rate:>12,.0f}{cpu:>13.2f}{cost.peak_mb:>9.0f}", flush=True)


if __name__ == "__main__":
    main()
