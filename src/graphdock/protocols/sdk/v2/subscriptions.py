"""What a client listens to, and the feed of a thread's events. A thread that it cannot see just stays silent."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

from pydantic import Field, field_validator

from graphdock.errors import NotFound
from graphdock.operations.requests import Request
from graphdock.protocols.sdk.thread_log import attempt_start, by_run
from graphdock.protocols.sdk.v2.translator import Item, Numbered, Translator
from graphdock.records import Thread
from graphdock.web.call import Call

CHANNELS = ("values", "updates", "messages", "tools", "lifecycle", "input", "checkpoints", "tasks", "custom")

_LONGEST_PAUSE_S = 2


class Subscription(Request):
    channels: Annotated[list[str], Field(min_length=1, max_length=100)]
    namespaces: Annotated[list[list[str]], Field(max_length=1000)] = []
    """Prefixes. A segment without a task id matches every task of that node."""
    depth: Annotated[int, Field(ge=0)] | None = None
    """How far below a prefix to listen."""
    since: Annotated[int, Field(ge=-1, lt=2**53)] = 0

    @field_validator("channels")
    @classmethod
    def _are_known(cls, channels: list[str]) -> list[str]:
        for channel in channels:
            if channel not in CHANNELS and not channel.startswith("custom:"):
                raise ValueError(f"{channel[:100]!r} is none of {', '.join(CHANNELS)} and custom:<name>")
        return channels

    def wants(self, event: Numbered) -> bool:
        item = event.item
        return (
            event.seq > self.since
            and ((channel := item.channel) in self.channels or channel.partition(":")[0] in self.channels)
            and any(self._covers(prefix, item) for prefix in self.namespaces or [[]])
        )

    def _covers(self, prefix: list[str], item: Item) -> bool:
        below = len(item.namespace) - len(prefix)
        if below < 0 or (self.depth is not None and below > self.depth):
            return False
        return all(
            wanted in (segment, segment.partition(":")[0])
            for wanted, segment in zip(prefix, item.namespace, strict=False)
        )


async def visible(call: Call, thread_id: str) -> Thread | None:
    try:
        return await call.ops.threads.get(call.caller, thread_id)
    except NotFound:
        return None


async def feed(call: Call, thread_id: str, since: int) -> AsyncGenerator[list[Numbered] | None, None]:
    """Batches of events, from somewhat before `since`. None asks for a keep-alive."""
    began = alive_at = time.monotonic()
    # A client may subscribe before the command that creates the thread, which any instance may get.
    while not (thread := await visible(call, thread_id)):
        await asyncio.sleep(min(_LONGEST_PAUSE_S, 0.02 + (time.monotonic() - began) / 10))
        if time.monotonic() - alive_at > call.settings.keepalive_s - _LONGEST_PAUSE_S:
            alive_at = time.monotonic()
            yield None
    translator = Translator()
    async with aclosing(by_run(call, thread, attempt_start(since))) as batches:
        async for run, events in batches:
            yield list(translator.feed(run, events)) if events else None
