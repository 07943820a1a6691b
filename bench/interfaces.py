"""Every operation of every interface, at a usual size and at ten times that, as Markdown tables.

    .venv/bin/python bench/interfaces.py graphdock:embedded graphdock:postgres path/to/aegra:postgres

A figure is the CPU milliseconds of one operation from one client, in the server, the database and any command.
The operations are in `cases/`, and each checks its answer. A peer's environment needs `deepagents`.
The last column flags what is slower than on Aegra, in CPU or in elapsed time, and what grows faster than its work.
"""

import argparse
import asyncio
import json
import shutil
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import aiohttp
import uvloop
from cases import CASES
from cases.kit import Driver
from deployment import deploy
from workloads import timed_ms

from bench import contender
from tests.telemetry.collector import Collector

SAMPLE_S, MOST_TIMES, MOST_PREPARED = 0.08, 100, 12
SETTLE_S = 0.02


class Cost(NamedTuple):
    cpu: float
    elapsed: float


def make_project(folder):
    """One config for each setup. The commands have their own, so that their data slows nothing else."""
    project = shutil.copytree(Path(__file__).parent / "project", folder / "project")
    config = json.loads((project / "wide.json").read_text())
    index = {"dims": 64, "embed": "./embedding.py:embed"}
    small = json.loads((project / "aegra.json").read_text())
    for name, content in {
        "plain": config,
        "guarded": config | {"auth": {"path": "./owners.py:auth"}},
        "commands": small,
        "indexed": small | {"store": {"index": index}},
    }.items():
        (project / f"{name}.json").write_text(json.dumps(content))
    return project


async def sample(c, jobs):
    """The mean CPU time, and the median elapsed time."""
    cpu = c.cpu_s()
    elapsed = statistics.median([await timed_ms(job()) for job in jobs])
    await asyncio.sleep(c.settle_s)  # work that a server defers past the response still counts
    return Cost((c.cpu_s() - cpu) * 1e3 / len(jobs), elapsed)


async def measure(c, case, size):
    """The first try warms up and sizes the sample. At the large size, a slow one is the sample."""
    job = await case.prepare(c, size)
    first = await sample(c, [job])
    times = int(SAMPLE_S * 1e3 / first.elapsed)
    if not times and size != case.usual:
        return first
    if case.repeatable:
        return await sample(c, [job] * max(1, min(times, MOST_TIMES)))
    jobs, deadline = [], time.monotonic() + SAMPLE_S
    while not jobs or (len(jobs) < min(times, MOST_PREPARED) and time.monotonic() < deadline):
        jobs.append(await case.prepare(c, size))
    await asyncio.sleep(c.settle_s)
    return await sample(c, jobs)


async def drive(server, deployment, cases, settle_s):
    """All usual sizes come first, so that what a case searches among only ever grows."""
    costs, timeout = {}, aiohttp.ClientTimeout(total=60)
    headers = {"Authorization": "Bearer ada"}
    async with aiohttp.ClientSession(deployment.url, timeout=timeout, headers=headers) as http:
        c = Driver(http, deployment, server, settle_s)
        for step in (0, 1):
            for case in cases:
                for size in case.sizes[step : step + 1]:
                    try:
                        costs[case, size] = await measure(c, case, size)
                    except Exception as error:
                        print(
                            f"{case.name} ({size}) failed on {server.label}: {error!r:.300}", file=sys.stderr
                        )
                        costs[case, size] = None
    return costs


def run_on(server, project, setup, cases):
    with Collector() as collector:
        # A short delay, so that an operation's spans are exported within its own figure.
        traces = {
            "OTEL_TARGETS": "GENERIC",
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"{collector.url}/v1/traces",
            "OTEL_BSP_SCHEDULE_DELAY": "30",
        }
        env, settle_s = (traces, 3 * SETTLE_S) if setup == "guarded" else (None, SETTLE_S)
        with deploy(server.cli, server.mode, project, f"{setup}.json", env) as deployment:
            costs = uvloop.run(drive(server, deployment, cases, settle_s))
        assert bool(collector.posts) == bool(env), (
            f"{server.label} sent {len(collector.posts)} batches of spans"
        )
    return costs


def median(samples):
    return Cost(*map(statistics.median, zip(*samples, strict=True))) if all(samples) else None


def number(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def leads(ours, aegra, measure):
    """Aegra's figure divided by ours, for each server and size that both have."""
    return [
        getattr(theirs, measure) / getattr(own, measure)
        for costs in ours.values()
        for own, theirs in zip(costs, aegra, strict=False)
        if own and theirs
    ]


def flags(case, ours, aegra):
    for label, costs in ours.items():
        if not all(costs):
            yield f"failed on {label}"
        elif len(costs) == 2 and (growth := costs[1].cpu / costs[0].cpu) > 1.5 * (case.work + 1):
            yield f"grows {growth:.0f}x on {label}"
    for measure in Cost._fields:
        if min(leads(ours, aegra, measure), default=1) < 1:
            yield f"slower than Aegra ({measure})"


def print_tables(cases, servers, figures, measure):
    """Returns how many rows are flagged."""
    baseline = next((server.label for server in servers if server.cli.name == "aegra"), None)
    flagged = 0
    for table in dict.fromkeys(case.table for case in cases):
        rows = {case: figures[case] for case in cases if case.table == table and case in figures}
        labels = [server.label for server in servers if any(server.label in row for row in rows.values())]
        columns = [*labels, *(["Least lead"] if baseline in labels else [])]
        print(f"\n| {table} | {' | '.join(columns)} | Flags |\n|---|{'--:|' * len(columns)}---|")
        for case, row in rows.items():
            ours = {s.label: row[s.label] for s in servers if s.cli.name == "graphdock" and s.label in row}
            cells = [
                " / ".join(
                    number(getattr(cost, measure)) if cost else "failed" for cost in row.get(label, ())
                )
                for label in labels
            ]
            if baseline in labels:
                least = min(leads(ours, row.get(baseline, ()), measure), default=None)
                cells.append(f"{least:.1f}x" if least else "")
            notes = "; ".join(flags(case, ours, row.get(baseline, ())))
            flagged += bool(notes)
            print(f"| {case.title} | {' | '.join(cells)} | {notes} |")
    return flagged


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("servers", nargs="+", type=contender, metavar="[LABEL=]CLI:MODE")
    parser.add_argument(
        "--only", nargs="+", metavar="NAME", help="the start of a name, such as a2a or agui.run"
    )
    parser.add_argument("--rounds", type=int, default=1, help="servers take turns; medians are shown")
    parser.add_argument("--elapsed", action="store_true", help="also print the tables of elapsed time")
    args = parser.parse_args()
    if len({server.label for server in args.servers}) < len(args.servers):
        parser.error("two servers have the same label: write LABEL=CLI:MODE")
    for start in args.only or ():
        if not any(case.name.startswith(start) for case in CASES):
            parser.error(f"no name starts with {start!r}. They are: {' '.join(case.name for case in CASES)}")
    cases = [case for case in CASES if case.name.startswith(tuple(args.only or [""]))]

    samples = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        project = make_project(Path(folder))
        for setup in list(dict.fromkeys(case.setup for case in cases)) * args.rounds:
            for server in args.servers:
                if offered := [case for case in cases if case.setup == setup and case.runs_on(server)]:
                    began = time.monotonic()
                    for (case, size), cost in run_on(server, project, setup, offered).items():
                        samples[case, server.label, size].append(cost)
                    print(f"{setup} on {server.label}: {time.monotonic() - began:.0f} s", file=sys.stderr)

    figures = defaultdict(lambda: defaultdict(list))
    for (case, label, _), costs in samples.items():
        figures[case][label].append(median(costs))
    for measure in Cost._fields[: 1 + args.elapsed]:
        print(f"\n{'CPU' if measure == 'cpu' else 'Elapsed'} milliseconds, at each size.")
        flagged = print_tables([case for case in cases if case in figures], args.servers, figures, measure)
    print(f"\n{flagged} of {len(figures)} rows are flagged.")


if __name__ == "__main__":
    main()
