"""Runs under `mcp` 2, in an environment of its own, and prints what its client saw."""

import asyncio
import json
import sys

import httpx2
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client


async def main(url, authorization):
    http = httpx2.AsyncClient(headers={"Authorization": authorization}, timeout=60)
    async with http, Client(streamable_http_client(url, http_client=http)) as client:
        names, cursor = [], None
        while True:
            page = await client.list_tools(cursor=cursor)
            names += [tool.name for tool in page.tools]
            if not (cursor := page.next_cursor):
                break
        seen = {"revision": client.protocol_version, "names": names}
        for name, arguments in (
            ("chat", {"messages": "hi"}),
            ("typed", {"number": 4}),
            ("approval", {}),
            ("no", {}),
        ):
            try:
                result = await client.call_tool(name, arguments)
                seen[name] = [result.content[0].text, result.structured_content, result.is_error]
            except MCPError as error:
                seen[name] = error.code
    print(json.dumps(seen))


asyncio.run(main(*sys.argv[1:]))
