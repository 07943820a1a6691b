"""The limit for any server: the same graphs in process, with no checkpointer, encoding or network."""

import asyncio
import sys
import time
from pathlib import Path

from workloads import order

sys.path.insert(0, str(Path(__file__).with_name("project")))
from graphs import agent, chat

WORK = {
    "turn": (chat, ["values"], order(words=20), 1000),
    "agent": (agent, ["values", "messages"], order(words=50, tools=5), 100),
    "tokens": (chat, ["messages"], order(words=500), 50),
}


async def cpu_ms(graph, modes, request, runs):
    began = time.process_time()
    for _ in range(runs):
        async for _part in graph.astream(request, stream_mode=modes):
            pass
    return (time.process_time() - began) * 1e3 / runs


async def main():
    for name, work in WORK.items():
        print(f"{name}.cpu_ms {min([await cpu_ms(*work) for _ in range(3)]):.2f}")


if __name__ == "__main__":
    asyncio.run(main())
