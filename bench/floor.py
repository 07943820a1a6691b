"""The limit for any server: the same graphs in process, with no checkpointer, encoding or network."""

import asyncio
import gc
import sys
import time
from pathlib import Path

import uvloop
from workloads import order

sys.path.insert(0, str(Path(__file__).with_name("project")))
from graphs import agent, chat

WORK = {
    "turn": (chat, ["values"], order(words=20), 1000),
    "agent": (agent, ["values", "messages"], order(words=50, tools=5), 100),
    "tokens": (chat, ["messages"], order(words=500), 50),
}


async def run(graph, modes, request):
    async for _part in graph.astream(request, stream_mode=modes):
        pass


async def cpu_ms(graph, modes, request, runs):
    began = time.process_time()
    for _ in range(runs):
        await run(graph, modes, request)
    return (time.process_time() - began) * 1e3 / runs


async def crowd_s():
    began = time.perf_counter()
    await asyncio.gather(*(run(chat, ["messages"], order(words=40, pause=0.1)) for _ in range(300)))
    return time.perf_counter() - began


async def main():
    for name, work in WORK.items():
        print(f"{name}.cpu_ms {min([await cpu_ms(*work) for _ in range(3)]):.2f}")
    gc.disable()  # a server tunes the collector, and no tuning beats this
    print(f"crowd.total_s {min([await crowd_s() for _ in range(3)]):.2f}")


if __name__ == "__main__":
    uvloop.run(main())
