"""The tools of the config's `mcp_servers`, for the project's own code.

Each server is asked for its tools once. Each call has an MCP session of its own, so no server-side state
passes from one user to another, and a tool works on any event loop or thread.
"""

import asyncio
import contextvars
from collections import Counter
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from graphdock import wire
from graphdock.config.agent import McpServer
from graphdock.errors import ConfigError
from graphdock.project.current import CurrentProject, current_project

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

T = TypeVar("T")

_LISTING_TIMEOUT_S = 60


async def get_mcp_tools(
    config_path: str | Path | None = None, *, server: str | None = None
) -> list["BaseTool"]:
    """The LangChain tools of every server, or of the one named. Each returns text."""
    project = current_project(config_path)
    for name, count in Counter(entry.name for entry in project.settings.mcp_servers).items():
        if count > 1:
            raise ConfigError(f"mcp_servers: {count} servers are named {name!r}. Give each its own name.")
    entries = [entry for entry in project.settings.mcp_servers if server in (None, entry.name)]
    if server is not None and not entries:
        raise ConfigError(f"mcp_servers has no server named {server!r}.")
    lists = await asyncio.gather(*(_tools_of(entry, project) for entry in entries), return_exceptions=True)
    tools = []
    for listed in lists:
        if isinstance(listed, BaseException):
            raise listed
        tools += [tool.model_copy() for tool in listed]
    return tools


def get_mcp_tools_sync(
    config_path: str | Path | None = None, *, server: str | None = None
) -> list["BaseTool"]:
    """`get_mcp_tools` for code that cannot await, such as a module that builds its agent when imported."""
    return _run(get_mcp_tools(config_path, server=server))


get_langchain_tools = get_mcp_tools
get_langchain_tools_sync = get_mcp_tools_sync


def reach_mcp_servers() -> list[str]:
    """Ask every server of the current project for its tools, and return warnings about them."""
    if not current_project().settings.mcp_servers:
        return []
    counts = Counter(tool.name for tool in get_mcp_tools_sync())
    return [
        f"mcp_servers: several servers have a tool named {name!r}, and a model can call only one. "
        "`get_mcp_tools(server=...)` gives the tools of one server."
        for name, count in counts.items()
        if count > 1
    ]


def _run(work: Coroutine[Any, Any, T]) -> T:
    with ThreadPoolExecutor(1) as pool:  # this thread may already be running a loop
        return pool.submit(contextvars.copy_context().run, asyncio.run, work).result()


async def _tools_of(entry: McpServer, project: CurrentProject) -> list["BaseTool"]:
    if entry.name not in project.mcp_tools:
        if find_spec("langchain_mcp_adapters") is None:
            raise ConfigError("mcp_servers needs the MCP client. Install it: pip install 'graphdock[mcp]'.")
        from langchain_mcp_adapters.tools import load_mcp_tools

        limit = max(_LISTING_TIMEOUT_S, entry.timeout_seconds or 0)
        try:
            async with asyncio.timeout(limit):
                tools = await load_mcp_tools(None, connection=_connection(entry, project.settings.root))
        except Exception as error:
            raise ConfigError(
                f"mcp_servers: {entry.name!r} did not list its tools ({_cause(error)}). "
                f"Check its `{'command` and `args' if entry.transport == 'stdio' else 'url` and `headers'}`."
            ) from None
        project.mcp_tools[entry.name] = [_returning_text(tool) for tool in tools]
    return project.mcp_tools[entry.name]


def _connection(entry: McpServer, root: Path) -> Any:
    options = entry.model_dump(exclude={"name"}, exclude_defaults=True) | {"transport": entry.transport}
    if entry.transport == "stdio":
        options |= {"args": entry.args, "cwd": root / (entry.cwd or "")}
    return {name.removesuffix("_seconds"): value for name, value in options.items()}


def _cause(error: BaseException) -> str:
    """Without the error's own text where that holds the URL, which may hold a key."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if status := getattr(getattr(error, "response", None), "status_code", None):
        return f"HTTP {status}"
    return (
        f"{type(error).__name__}: {error}" if str(error) and "://" not in str(error) else type(error).__name__
    )


def _returning_text(tool: Any) -> "BaseTool":
    from langchain_core.tools import StructuredTool

    async def call(**arguments: Any) -> str:
        blocks, _ = await tool.coroutine(**arguments)
        return "\n".join(
            block["text"] if block["type"] == "text" else wire.dumps(block).decode() for block in blocks
        )

    return StructuredTool(
        name=tool.name,
        description=tool.description,
        args_schema=tool.args_schema,
        metadata=tool.metadata,
        coroutine=call,
        func=lambda **arguments: _run(call(**arguments)),
        handle_tool_error=True,  # the model reads a tool's own failure, and can correct itself
    )
