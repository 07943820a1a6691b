"""Assistants as MCP tools."""

import json

from cases import assistants
from cases.kit import Table, checked

table = Table("mcp", "MCP", peers=False)


async def call_tool(c, name, arguments):
    """The output if that is structured, or else the text."""
    result = await c.rpc("/mcp", "tools/call", name=name, arguments=arguments)
    assert not result["isError"], result
    return result.get("structuredContent") or result["content"][0]["text"]


@table.case("Initialize")
async def initialize(c, _):
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "bench", "version": "1"},
    }
    return checked(
        lambda: c.rpc("/mcp", "initialize", **hello), lambda result: "tools" in result["capabilities"]
    )


@table.case("List {} tools", 50)
async def listing(c, count):
    await assistants.fill(c, count)
    return checked(lambda: c.rpc("/mcp", "tools/list"), lambda result: len(result["tools"]) >= count)


@table.case("Call one among {} tools", 50, work=1)
async def call(c, count):
    await assistants.fill(c, count)
    arguments = {"messages": json.dumps({"words": 50})}
    return checked(lambda: call_tool(c, "Shop_37", arguments), lambda text: len(text.split()) == 50)
