"""The agent that a path names: `/agent/...` is the first graph, `/agents/{agent}/...` any graph or assistant."""

from collections.abc import Callable
from typing import Any

from graphdock.errors import BadRequest
from graphdock.records import Assistant
from graphdock.web.call import Call
from graphdock.web.routing import Handler, Routes


class AgentRoutes(Routes):
    def __init__(self) -> None:
        super().__init__("agui")

    def add(self, method: str, path: str, **options: Any) -> Callable[[Handler], Handler]:
        first = super().add(method, f"/agent{path}", **options)
        named = super().add(method, f"/agents/{{agent}}{path}", **options)
        return lambda handler: named(first(handler))


async def assistant_of(call: Call, agent: str | None) -> Assistant:
    if not (agent or call.ops.graph_ids):
        raise BadRequest("The server has no graphs. Add one to `graphs` in the config file.")
    return await call.ops.assistants.get_for_use(call.caller, agent or call.ops.graph_ids[0])
