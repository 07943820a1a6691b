"""CPU time of a run with metrics or traces on, beside that with both off: `python bench/telemetry.py`.

Spans go to a receiver in this process, whose time is not counted. "silent" is a collector that never answers.
"""

import argparse
import statistics
from collections import defaultdict
from pathlib import Path

import uvloop
from deployment import deploy
from workloads import WORKLOADS

from bench import drive, print_table
from tests.support.server import GRAPHDOCK
from tests.telemetry.collector import Collector


def measure(setup, scale):
    with Collector() as collector:
        # A short delay, so that a workload's spans are exported within its own figure.
        traces = {
            "OTEL_TARGETS": "GENERIC",
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            "OTEL_BSP_SCHEDULE_DELAY": "100",
        }
        env = {"off": {}, "metrics": {"ENABLE_PROMETHEUS_METRICS": "true"}}.get(setup, traces)
        if setup == "traces, silent":
            collector.answering.clear()
        chosen = {name: WORKLOADS[name] for name in ("turn", "agent", "tokens")}
        with deploy(GRAPHDOCK, "embedded", Path(__file__).parent / "project", env=env) as deployment:
            figures = uvloop.run(drive(setup, deployment, chosen, scale)) | {
                "memory_mb": deployment.memory_mb()
            }
        assert bool(collector.posts) == setup.startswith("traces")
        return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies each workload's size")
    parser.add_argument("--rounds", type=int, default=3, help="the setups take turns; medians are shown")
    args = parser.parse_args()
    setups = ("off", "metrics", "traces", "traces, silent")
    samples = defaultdict(lambda: defaultdict(list))
    for _ in range(args.rounds):
        for setup in setups:
            for figure, value in measure(setup, args.scale).items():
                samples[figure][setup].append(value)
    rows = {
        name: [f"{statistics.median(row[setup]):.2f}" for setup in setups] for name, row in samples.items()
    }
    print_table("lower is better", setups, rows)


if __name__ == "__main__":
    main()
