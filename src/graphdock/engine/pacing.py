"""`astream_events` that waits for its reader between steps, as `astream` does.

LangChain runs the graph in a task of its own, into a queue without a bound. Left alone, a graph would outrun a
slow database, and take steps after its run was lost or its text rejected.
"""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any

from langchain_core.runnables import Runnable


def is_part(event: Mapping[str, Any]) -> bool:
    """The root's own chunks are the parts of the other stream modes."""
    return event["event"] == "on_chain_stream" and not event["parent_ids"]


def _ends_step(part: Any) -> bool:
    # Waiting at every part would let a node that writes in bursts get ahead.
    return part[-2] in ("updates", "values")


class _Paced(Runnable[Any, Any]):
    def __init__(self, graph: Any) -> None:
        self.read = asyncio.Event()
        self._graph = graph

    def invoke(self, input: Any, config: Any = None, **options: Any) -> Any:
        return self._graph.invoke(input, config, **options)

    async def astream(self, input: Any, config: Any = None, **options: Any) -> AsyncGenerator[Any, None]:
        async with aclosing(self._graph.astream(input, config, **options)) as parts:
            async for part in parts:
                self.read.clear()
                yield part
                if _ends_step(part):
                    await self.read.wait()


async def paced_events(graph: Any, input: Any, config: Any, **options: Any) -> AsyncGenerator[Any, None]:
    """`stream_mode` must be a list."""
    paced = _Paced(graph)
    events: Any = paced.astream_events(input, config, version="v2", **options)
    async with aclosing(events):
        async for event in events:
            yield event
            if is_part(event) and _ends_step(event["data"]["chunk"]):
                paced.read.set()
