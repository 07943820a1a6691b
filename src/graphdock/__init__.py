"""A self-hosted server for LangGraph agents. Its public names load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphdock.auth.caller import User as User
    from graphdock.web.dependencies import AuthenticatedUser as AuthenticatedUser
    from graphdock.web.dependencies import require_auth as require_auth
    from graphdock.web.dependencies import require_permission as require_permission

_HOMES = {
    "AuthenticatedUser": "graphdock.web.dependencies",
    "User": "graphdock.auth.caller",
    "create_app": "graphdock.server",
    "get_mcp_tools": "graphdock.project.mcp_tools",
    "get_mcp_tools_sync": "graphdock.project.mcp_tools",
    "get_prompt": "graphdock.project.prompts",
    "require_auth": "graphdock.web.dependencies",
    "require_permission": "graphdock.web.dependencies",
}

__all__ = [
    "AuthenticatedUser",
    "User",
    "create_app",
    "get_mcp_tools",
    "get_mcp_tools_sync",
    "get_prompt",
    "require_auth",
    "require_permission",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'graphdock' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
