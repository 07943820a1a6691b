"""Assistants as MCP tools, over stateless streamable HTTP."""

from graphdock.protocols.mcp.routes import routes

__all__ = ["routes"]
