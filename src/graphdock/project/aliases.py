"""The import paths of Aegra and Idun that projects use, served by graphdock's own objects.

They win over an installed copy of either, whose objects would talk to a server that is not running.
"""

import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_DEPENDENCIES = (
    "AuthenticatedUser",
    "auth_dependency",
    "get_current_user",
    "get_user_id",
    "require_auth",
    "require_authenticated",
    "require_permission",
)
_USER = {"User": "graphdock.auth.caller"}
_PROMPTS = {"get_prompt": "graphdock.project.prompts"}
_MCP_TOOLS = dict.fromkeys(("get_langchain_tools", "get_langchain_tools_sync"), "graphdock.project.mcp_tools")

ALIASES: Mapping[str, Mapping[str, str]] = {
    "aegra_api": {},
    "aegra_api.core": {},
    "aegra_api.core.auth_ctx": {"get_auth_ctx": "graphdock.auth.context"},
    "aegra_api.core.auth_deps": dict.fromkeys(_DEPENDENCIES, "graphdock.web.dependencies") | _USER,
    "aegra_api.models": _USER,
    "aegra_api.models.auth": _USER,
    "idun_agent_engine": _PROMPTS,
    "idun_agent_engine.prompts": _PROMPTS,
    "idun_agent_engine.mcp": _MCP_TOOLS,
    "idun_agent_engine.mcp.helpers": _MCP_TOOLS,
}
"""For each module, its names and the graphdock module where each is defined."""


class _AliasImporter(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in ALIASES else None

    def exec_module(self, module: ModuleType) -> None:
        homes = ALIASES[module.__name__]

        def look_up(name: str) -> Any:
            if name not in homes:
                raise AttributeError(f"graphdock serves {module.__name__}, but not its {name!r}.")
            return getattr(import_module(homes[name]), name)

        vars(module).update(__getattr__=look_up, __all__=list(homes))


def install_aliases() -> None:
    """Call this before any of the project's code is imported."""
    if not any(isinstance(finder, _AliasImporter) for finder in sys.meta_path):
        sys.meta_path.insert(0, _AliasImporter())
