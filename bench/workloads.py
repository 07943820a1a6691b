"""The workloads. Each checks the answers that it times and returns figures where lower is better."""

import asyncio
import json
import random
import statistics
import time

import orjson

WORKLOADS = {}


def workload(function):
    WORKLOADS[function.__name__] = function
    return function


def order(**script):
    return {"messages": [{"type": "human", "content": json.dumps(script)}]}


class Client:
    def __init__(self, http, deployment, scale):
        self.http, self.deployment, self.scale = http, deployment, scale

    def times(self, count):
        return max(4, round(count * self.scale))

    async def call(self, method, path, body=None):
        async with self.http.request(method, path, json=body) as response:
            payload = await response.read()
            assert response.status < 300, (path, response.status, payload[:300])
            return orjson.loads(payload) if payload else None

    async def threads(self, count, **body):
        return [(await self.call("POST", "/threads", body))["thread_id"] for _ in range(count)]

    async def turn(self, thread, graph="chat", **script):
        body = {"assistant_id": graph, "input": order(**script)}
        messages = (await self.call("POST", f"/threads/{thread}/runs/wait", body))["messages"]
        assert len(messages[-1]["content"].split()) == script["words"]
        return messages

    async def stream(self, thread, graph="chat", modes=("messages-tuple",), **script):
        """Return seconds to the first token. The scripted model starts each token with '~'."""
        body = {"assistant_id": graph, "input": order(**script), "stream_mode": modes}
        began, first, received = time.perf_counter(), None, bytearray()
        async with self.http.post(f"/threads/{thread}/runs/stream", json=body) as response:
            async for data in response.content.iter_any():
                received += data
                if first is None and b"~" in data:
                    first = time.perf_counter() - began
        events = received.replace(b"\r", b"").split(b"\n\n")
        tokens = sum(b"event: messages\n" in event + b"\n" and b"~" in event for event in events)
        assert tokens == script["words"], (
            f"{tokens} of {script['words']} tokens, then {bytes(received[-200:])}"
        )
        return first

    async def measure(self, job, items, clients):
        """Run job(item) from several clients; return wall and CPU milliseconds per item."""
        queue = iter(items)

        async def client():
            for item in queue:
                await job(item)

        cpu, began = self.deployment.cpu_s(), time.perf_counter()
        await asyncio.gather(*(client() for _ in range(clients)))
        wall = time.perf_counter() - began
        await asyncio.sleep(0.2)  # work that a server defers past the response still counts
        return {
            "wall_ms": wall * 1e3 / len(items),
            "cpu_ms": (self.deployment.cpu_s() - cpu) * 1e3 / len(items),
        }


async def timed_ms(awaitable):
    began = time.perf_counter()
    await awaitable
    return (time.perf_counter() - began) * 1e3


@workload
async def first_token(c):
    """One client: median time from request to first token."""
    waits = [await c.stream(thread, words=5) for thread in await c.threads(c.times(40))]
    return {"p50_ms": statistics.median(waits) * 1e3}


@workload
async def turn(c):
    """16 clients, one-step runs through runs/wait."""
    return await c.measure(lambda thread: c.turn(thread, words=20), await c.threads(c.times(400)), 16)


@workload
async def agent(c):
    """16 clients, five tool calls and a 50-token answer, streamed as a chat page does."""

    def job(thread):
        return c.stream(thread, "agent", ("values", "messages-tuple"), words=50, tools=5)

    return await c.measure(job, await c.threads(c.times(96)), 16)


@workload
async def tokens(c):
    """8 clients, 500-token answers."""
    return await c.measure(lambda thread: c.stream(thread, words=500), await c.threads(c.times(48)), 8)


@workload
async def long_thread(c):
    """One conversation of 200 turns with 300-word answers."""
    [thread], turns, before = await c.threads(1), c.times(200), c.deployment.stored_mb()
    waits = [await timed_ms(c.turn(thread, words=300)) for _ in range(turns)]
    state = [await timed_ms(c.call("GET", f"/threads/{thread}/state")) for _ in range(5)]
    history = [await timed_ms(c.call("POST", f"/threads/{thread}/history", {"limit": 10})) for _ in range(3)]
    assert len((await c.call("GET", f"/threads/{thread}/state"))["values"]["messages"]) == 2 * turns
    return {
        "last_turns_ms": statistics.median(waits[-10:]),
        "state_ms": statistics.median(state),
        "history_ms": statistics.median(history),
        "stored_mb": c.deployment.stored_mb() - before,
    }


@workload
async def crowd(c):
    """300 users at once, each streaming 40 tokens at 10 a second: 4 s if nobody waits."""
    threads, began = await c.threads(c.times(300)), time.perf_counter()
    waits = sorted(await asyncio.gather(*(c.stream(thread, words=40, pause=0.1) for thread in threads)))
    return {
        "total_s": time.perf_counter() - began,
        "first_token_p95_ms": waits[int(len(waits) * 0.95)] * 1e3,
        "memory_mb": c.deployment.memory_mb(),
    }


@workload
async def records(c):
    """16 clients: create and search threads, write and read the store."""
    count = c.times(2000)

    async def search(_):
        found = await c.call(
            "POST", "/threads/search", {"metadata": {"team": random.randrange(2)}, "limit": 10}
        )
        assert found

    async def item(n):
        await c.call("PUT", "/store/items", {"namespace": ["notes"], "key": f"k{n}", "value": {"n": n}})
        assert (await c.call("GET", f"/store/items?namespace=notes&key=k{n}"))["value"] == {"n": n}

    created = await c.measure(
        lambda n: c.call("POST", "/threads", {"metadata": {"team": n % 50}}), range(count), 16
    )
    searched = await c.measure(search, range(count // 4), 16)
    stored = await c.measure(item, range(count // 4), 16)
    return {"create_ms": created["wall_ms"], "search_ms": searched["wall_ms"], "store_ms": stored["wall_ms"]}
