"""Other shapes of work, each at a usual size and at ten times that. It takes the arguments of `bench.py`.

A figure is the CPU milliseconds of one operation. A peer's environment needs `deepagents`.
"""

import os

from workloads import order

import bench

WORKLOADS = {}


def at_sizes(usual, times=8):
    """The decorated function prepares a thread for one size, and returns the operation to time on it."""

    def register(prepare):
        async def run(c):
            figures = {}
            for size, count in ((usual, times), (usual * 10, max(2, times // 4))):
                jobs = [await prepare(c, thread, size) for thread in await c.threads(count)]
                figures[f"{size}_cpu_ms"] = (await c.measure(lambda job: job(), jobs, 1))["cpu_ms"]
            return figures

        WORKLOADS[prepare.__name__] = run
        return prepare

    return register


def repeat(count, operation):
    async def job():
        for _ in range(count):
            await operation()

    return job


async def wait(c, thread, graph, values):
    return await c.call("POST", f"/threads/{thread}/runs/wait", {"assistant_id": graph, "input": values})


@at_sizes(5, 4)
async def deep_turns(c, thread, turns):
    return repeat(turns, lambda: c.turn(thread, "deep", words=50))


@at_sizes(5)
async def nested_turns(c, thread, turns):
    return repeat(turns, lambda: c.turn(thread, "nested", words=50))


@at_sizes(20)
async def fan_out(c, thread, width):
    async def job():
        assert len((await wait(c, thread, "fan_out", {"width": width}))["pages"]) == width

    return job


@at_sizes(5)
async def sync_tools(c, thread, tools):
    return lambda: c.turn(thread, "threaded", words=50, tools=tools)


@at_sizes(500)
async def state_kb(c, thread, kilobytes):
    rows = [{"n": n, "text": os.urandom(240).hex()} for n in range(kilobytes)]
    values = {"rows": rows, "report": os.urandom(250 * kilobytes).hex()}

    async def job():
        assert (await wait(c, thread, "bulky", values))["step"] == 5
        assert len((await c.call("GET", f"/threads/{thread}/state"))["values"]["rows"]) == kilobytes + 5

    return job


@at_sizes(400)
async def old_messages(c, thread, count):
    earlier = [{"type": ("human", "ai")[n % 2], "content": os.urandom(500).hex()} for n in range(count)]
    await wait(c, thread, "chat", {"messages": earlier + order(words=5)["messages"]})
    return lambda: c.turn(thread, words=300)


@at_sizes(500)
async def foreign_tokens(c, thread, words):
    return lambda: c.stream(thread, "foreign", words=words)


@at_sizes(100)
async def partial_messages(c, thread, words):
    async def job():
        body = {"assistant_id": "chat", "input": order(words=words), "stream_mode": "messages"}
        async with c.http.post(f"/threads/{thread}/runs/stream", json=body) as response:
            assert (await response.read()).count(b"messages/partial") >= words

    return job


@at_sizes(5)
async def factory_turns(c, thread, turns):
    return repeat(turns, lambda: c.turn(thread, "factory", words=20))


@at_sizes(5)
async def stateless_runs(c, thread, runs):
    async def run():
        assert (await c.call("POST", "/runs/wait", {"assistant_id": "chat", "input": order(words=20)}))[
            "messages"
        ]

    return repeat(runs, run)


@at_sizes(5)
async def state_edits(c, thread, edits):
    await c.turn(thread, words=20)
    body = {"values": order(words=1), "as_node": "answer"}
    return repeat(edits, lambda: c.call("POST", f"/threads/{thread}/state", body))


if __name__ == "__main__":
    bench.main(WORKLOADS, "wide.json")
