"""What a case is, and the client that it is given."""

import os
import resource
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

import orjson
from workloads import Client, order


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    table: str
    label: str
    """`{}` stands for the sizes."""
    usual: int | None
    prepare: Callable
    """Takes the driver and a size, and returns the operation to time."""
    work: float = 10
    """How many times the work the large size is. 1 if only what surrounds the operation grows."""
    repeatable: bool = True
    """Whether one preparation serves for many operations."""
    peers: bool = True
    modes: tuple = ("embedded", "postgres", "redis")
    setup: str = "plain"

    @property
    def sizes(self):
        return (self.usual, self.usual * 10) if self.usual else (None,)

    @property
    def title(self):
        return self.label.format(" / ".join(f"{size:,}" for size in self.sizes if size))

    def runs_on(self, server):
        return server.mode in self.modes and (self.peers or server.cli.name == "graphdock")


class Table:
    def __init__(self, name, title, **defaults):
        self.name, self.title, self.defaults, self.cases = name, title, defaults, []

    def case(self, label, usual=None, **options):
        def register(prepare):
            name = f"{self.name}.{prepare.__name__}"
            self.cases.append(Case(name, self.title, label, usual, prepare, **self.defaults | options))
            return prepare

        return register


def new_id():
    return str(uuid.uuid4())


def text(characters):
    return os.urandom(characters // 2).hex()


def document(kilobytes):
    return {f"field_{n}": text(90) for n in range(10 * kilobytes)}


def conversation(count):
    return [
        {"role": ("user", "assistant")[n % 2], "content": text(1000), "id": new_id()} for n in range(count)
    ]


def checked(request, holds):
    """The operation that awaits `request()`, and whose answer must satisfy `holds`."""

    async def job():
        answer = await request()
        assert holds(answer), f"{answer!r:.250}"

    return job


async def events_of(response):
    """The name and the data of each server-sent event."""
    assert response.status == 200, (response.status, await response.read())
    rest = bytearray()
    async for piece in response.content.iter_any():
        rest += piece
        if b"\n" in piece:
            *frames, rest = rest.replace(b"\r", b"").split(b"\n\n")
            for frame in frames:
                fields = dict(line.partition(b":")[::2] for line in bytes(frame).split(b"\n"))
                if fields.get(b"data"):
                    yield fields.get(b"event", b"").strip().decode(), orjson.loads(fields[b"data"])


class Driver(Client):
    def __init__(self, http, deployment, server, settle_s):
        super().__init__(http, deployment, 1)
        self.server, self.settle_s = server, settle_s
        self._made = Counter()
        self._kept = {}

    def cpu_s(self):
        return self.deployment.cpu_s() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    async def delete(self, path):
        await self.call("DELETE", path)
        async with self.http.get(path) as response:
            assert response.status == 404

    def expect(self, method, path, body, holds):
        return checked(lambda: self.call(method, path, body), holds)

    async def fill(self, kind, count, make):
        """Call `make(n)` until `count` of this kind have been made on this server."""
        for n in range(self._made[kind], count):
            await make(n)
            self._made[kind] += 1

    async def once(self, key, make):
        if key not in self._kept:
            self._kept[key] = await make()
        return self._kept[key]

    async def wait(self, thread, graph, **body):
        return await self.call("POST", f"/threads/{thread}/runs/wait", {"assistant_id": graph, **body})

    async def thread_of(self, messages, graph="chat"):
        """A new thread with that many messages. One of `approval` is paused, and lacks the last."""
        [thread] = await self.threads(1)
        await self.wait(
            thread, graph, input={"messages": conversation(messages - 2) + order(words=5)["messages"]}
        )
        return thread

    async def thread_after(self, turns):
        """A thread that cases share, and only read."""

        async def make():
            [thread] = await self.threads(1)
            for _ in range(turns):
                await self.turn(thread, words=50)
            return thread

        return await self.once(("turns", turns), make)

    @asynccontextmanager
    async def listen(self, method, path, body=None, headers=None):
        async with self.http.request(method, path, json=body, headers=headers) as response:
            yield events_of(response)

    async def events(self, method, path, body=None, headers=None):
        async with self.listen(method, path, body, headers) as events:
            return [event async for event in events]

    async def rpc(self, path, method, **params):
        reply = await self.call("POST", path, rpc_request(method, **params))
        assert "result" in reply, reply
        return reply["result"]


def rpc_request(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
