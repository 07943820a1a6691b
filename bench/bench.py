"""Time servers side by side on the same work. See README.md."""

import argparse
import json
import shutil
import statistics
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import uvloop
from deployment import MODES, deploy
from workloads import WORKLOADS, Client

# The least that a baseline's figure, divided by graphdock's, should be.
TARGETS = {
    "aegra:postgres": {
        "start.ready_s": 1.2,
        "first_token.p50_ms": 5,
        "turn.cpu_ms": 10,
        "turn.wall_ms": 10,
        "agent.cpu_ms": 5,
        "tokens.cpu_ms": 4,
        "long_thread.last_turns_ms": 5,
        "long_thread.state_ms": 3,
        "long_thread.history_ms": 3,
        "long_thread.stored_mb": 50,
        "crowd.total_s": 2.5,
        "crowd.first_token_p95_ms": 10,
        "crowd.memory_mb": 2.5,
        "records.create_ms": 5,
        "records.search_ms": 5,
        "records.store_ms": 4,
    },
    "langgraph:embedded": {"turn.cpu_ms": 2, "agent.cpu_ms": 2, "tokens.cpu_ms": 2},
}
# Redis adds at most 10%.
TARGETS["graphdock:postgres"] = dict.fromkeys(TARGETS["aegra:postgres"], 1 / 1.1)


@dataclass(frozen=True)
class Contender:
    label: str
    cli: Path
    mode: str

    @property
    def kind(self):
        return f"{self.cli.name}:{self.mode}"


def contender(text):
    label, _, rest = text.rpartition("=")
    command, _, mode = rest.rpartition(":")
    if mode not in MODES:
        raise argparse.ArgumentTypeError(f"{text!r} does not end in one of :{', :'.join(MODES)}")
    if not (cli := shutil.which(command, path=Path(sys.executable).parent) or shutil.which(command)):
        raise argparse.ArgumentTypeError(f"{command!r} is not a program")
    return Contender(label or f"{Path(cli).name}:{mode}", Path(cli).absolute(), mode)


async def drive(label, deployment, workloads, scale):
    figures = {"start.ready_s": deployment.startup_s}
    timeout, connector = aiohttp.ClientTimeout(total=180), aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(deployment.url, timeout=timeout, connector=connector) as http:
        client = Client(http, deployment, scale)
        for thread in await client.threads(4):
            await client.stream(thread, "agent", words=5, tools=1)
            await client.turn(thread, words=5)
        for name, workload in workloads.items():
            try:
                result = await workload(client)
            except (AssertionError, KeyError, TimeoutError, aiohttp.ClientError) as error:
                print(f"{name} failed on {label}: {error!r:.300}", file=sys.stderr)
            else:
                figures |= {f"{name}.{key}": value for key, value in result.items()}
    return figures


def print_table(title, columns, rows):
    print(f"{title:34}", *(f"{name:>20}" for name in columns))
    for figure, cells in rows.items():
        print(f"{figure:34}", *(f"{cell:>20}" for cell in cells))


def print_ratios(medians, servers, baseline):
    others, targets = [server for server in servers if server != baseline], TARGETS.get(baseline.kind, {})

    def cell(figure, server):
        row = medians[figure]
        if not (row.get(server.label) and baseline.label in row):
            return "-"
        ratio = row[baseline.label] / row[server.label]
        # Against graphdock itself, the only target is what Redis may add.
        judged = "graphdock:redis" if baseline.cli.name == "graphdock" else "graphdock:"
        missed = server.kind.startswith(judged) and ratio < targets.get(figure, 0)
        return f"{'missed ' if missed else ''}{ratio:.2f}x"

    rows = {
        figure: [
            *(cell(figure, server) for server in others),
            f"{targets[figure]:.3g}x" if figure in targets else "",
        ]
        for figure in medians
    }
    print(f"\n{baseline.label} divided by each")
    print_table("higher is better", [*(server.label for server in others), "target"], rows)


def main(workloads=WORKLOADS, config="aegra.json"):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "servers", nargs="+", type=contender, metavar="[LABEL=]CLI:MODE", help=f"MODE: {', '.join(MODES)}"
    )
    parser.add_argument(
        "--baseline", action="append", metavar="LABEL", help="print ratios against it; repeatable"
    )
    parser.add_argument("--only", nargs="+", choices=workloads, default=list(workloads))
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies each workload's size")
    parser.add_argument("--rounds", type=int, default=1, help="servers take turns; medians are shown")
    parser.add_argument("--project", type=Path, default=Path(__file__).parent / "project")
    parser.add_argument("--json", type=Path, help="also write the medians here")
    args = parser.parse_args()

    servers = {server.label: server for server in args.servers}
    if len(servers) < len(args.servers):
        parser.error("two servers have the same label: write LABEL=CLI:MODE")
    baselines = args.baseline or servers.keys() & {"aegra:postgres"}
    if not servers.keys() >= set(baselines):
        parser.error(f"--baseline is one of {', '.join(servers)}")

    chosen = {name: workloads[name] for name in args.only}
    samples = defaultdict(lambda: defaultdict(list))
    for _ in range(args.rounds):
        for server in args.servers:
            with deploy(server.cli, server.mode, args.project, config) as deployment:
                for figure, value in uvloop.run(drive(server.label, deployment, chosen, args.scale)).items():
                    samples[figure][server.label].append(value)

    medians = {f: {s: statistics.median(v) for s, v in row.items()} for f, row in samples.items()}
    rows = {f: [f"{row[s]:.2f}" if s in row else "failed" for s in servers] for f, row in medians.items()}
    print_table("lower is better", servers, rows)
    for label in baselines:
        print_ratios(medians, args.servers, servers[label])
    if args.json:
        args.json.write_text(json.dumps(medians, indent=1))


if __name__ == "__main__":
    main()
