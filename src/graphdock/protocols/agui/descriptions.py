"""What an agent says of itself, in Idun's shapes: its capabilities, its drawing and its config."""

from typing import Any

from graphdock.project import introspection
from graphdock.protocols.agui.agents import AgentRoutes, assistant_of
from graphdock.protocols.agui.contract import Contract
from graphdock.web.call import Call
from graphdock.wire import Json

routes = AgentRoutes()

_FRAMEWORK = "LANGGRAPH"


@routes.get("/capabilities")
async def get_capabilities(call: Call, agent: str | None = None) -> Json:
    """Whether the agent is a chat, and otherwise the JSON Schemas of its input and output."""
    async with call.ops.assistants.graph_of(call.caller, await assistant_of(call, agent)) as graph:
        contract, schemas = Contract.of(graph), introspection.schemas(graph)

    def side(name: str, plain_mode: str | None) -> Json:
        return {
            "mode": plain_mode or "structured",
            "schema": None if plain_mode else schemas[f"{name}_schema"],
        }

    return {
        "version": "1",
        "framework": _FRAMEWORK,
        "capabilities": {"streaming": True, "history": True, "thread_id": True},
        "input": side("input", "chat" if contract.is_chat else None),
        "output": side("output", "text" if contract.outputs == frozenset({"messages"}) else None),
        "history": {"canList": True, "canGet": True},
    }


@routes.get("/graph")
async def get_agent_graph(call: Call, agent: str | None = None) -> Json:
    """The nodes and edges, without `__end__`."""
    name, drawn = await _drawn(call, agent)
    nodes = [
        {
            "kind": "agent",
            "id": f"node:{node}",
            "name": node,
            "agent_kind": "custom",
            "is_root": node == "__start__",
            **dict.fromkeys(("description", "model", "loop_max_iterations")),
        }
        for node in drawn.nodes
        if node != "__end__"
    ]
    edges = [
        {
            "source": f"node:{edge.source}",
            "target": f"node:{edge.target}",
            "kind": "graph_edge",
            "condition": str(edge.data) if edge.data is not None and edge.conditional else None,
            "label": str(edge.data) if edge.data is not None and not edge.conditional else None,
        }
        for edge in drawn.edges
        if edge.target != "__end__"
    ]
    metadata = {"framework": _FRAMEWORK, "agent_name": name, "root_id": "node:__start__", "warnings": []}
    return {"format_version": "1", "metadata": metadata, "nodes": nodes, "edges": edges}


@routes.get("/graph/mermaid")
async def get_agent_mermaid(call: Call, agent: str | None = None) -> Json:
    _, drawn = await _drawn(call, agent)
    return {"mermaid": drawn.draw_mermaid()}


@routes.get("/graph/ascii")
async def get_agent_ascii(call: Call, agent: str | None = None) -> Json:
    """Each node with its edges below it. A conditional edge is dotted."""
    _, drawn = await _drawn(call, agent)
    below = {node: [node] for node in drawn.nodes}
    for edge in drawn.edges:
        label = "" if edge.data is None else f" ({edge.data})"
        below[edge.source].append(f"  +{'..' if edge.conditional else '--'}> {edge.target}{label}")
    return {"ascii": "\n".join(line for lines in below.values() for line in lines)}


@routes.get("/config")
async def get_agent_config(call: Call, agent: str | None = None) -> Json:
    """Idun's `agent` block. It is built from what is safe to show, so it holds no URL and no key."""
    assistant, database = await assistant_of(call, agent), call.settings.database
    entry = call.settings.graphs.get(assistant.graph_id)
    config = {
        "name": assistant.name,
        "graph_definition": entry and entry.path,
        "checkpointer": {
            "type": "postgres" if database.url else "memory" if database.temporary else "sqlite"
        },
    }
    return {"config": {"type": _FRAMEWORK, "config": config}}


async def _drawn(call: Call, agent: str | None) -> tuple[str, Any]:
    assistant = await assistant_of(call, agent)
    async with call.ops.assistants.graph_of(call.caller, assistant) as graph:
        return assistant.name, await introspection.drawable(graph)
