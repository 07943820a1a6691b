"""The keys of a config file. Paths in it are relative to its folder."""

import re
from typing import Any, Literal

from pydantic import field_validator, model_validator

from graphdock.config.agent import McpServer, Prompt
from graphdock.config.agui import Agui
from graphdock.config.auth import Auth
from graphdock.config.checkpointer import Checkpointer
from graphdock.config.guardrails import Guardrails
from graphdock.config.http import Http
from graphdock.config.observability import Observer
from graphdock.config.section import REQUIRED, Section, key
from graphdock.config.store import Store
from graphdock.config.webhooks import Webhooks

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_JAVASCRIPT = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx")


class GraphEntry(Section):
    path: str = key(REQUIRED, "`./file.py:name` or `pkg.mod:name`.", min_length=1)
    description: str | None = key(None, "The description of the graph's default assistant.")

    @model_validator(mode="before")
    @classmethod
    def _from_a_path(cls, data: Any) -> Any:
        return {"path": data} if isinstance(data, str) else data

    @field_validator("path")
    @classmethod
    def _is_python(cls, path: str) -> str:
        if path.rsplit(":", 1)[0].lower().endswith(_JAVASCRIPT):
            raise ValueError("graphdock runs Python graphs only. Serve JavaScript graphs from another server")
        return path


class Source(Section):
    kind: Literal["uv"] = key("uv", "How the project is installed.")
    root: str = key(".", "The folder of `pyproject.toml` and `uv.lock`.")
    package: str | None = key(None, "The workspace member to install.")


class ConfigFile(Section):
    name: str = key("", "The project's name. The default is that of its folder.")
    graphs: dict[str, GraphEntry] = key(dict, "The graphs to serve, by id: each a path, or an object.")
    dependencies: list[str] = key(list, "Folders to import from. Package names and URLs are for images only.")
    env: str | dict[str, str] = key(dict, "The path of a dotenv file, or an object of variables.", repr=False)
    auth: Auth = key(Auth, "Who may call. Without it, everyone is `anonymous`.")
    http: Http = key(Http, "Routes, headers and browsers.")
    store: Store = key(Store, "Long-term memory.")
    checkpointer: Checkpointer = key(Checkpointer, "The state of threads.")
    webhooks: Webhooks = key(Webhooks, "Calls made when a run ends.")
    agui: Agui = key(Agui, "AG-UI front ends.")
    guardrails: Guardrails = key(Guardrails, "Checks on what goes into and out of a run.")
    mcp_servers: list[McpServer] = key(list, "The servers behind `get_mcp_tools`.")
    prompts: list[Prompt] = key(list, "The templates behind `get_prompt`.")
    observability: list[Observer] = key(list, "Where traces go, beside those that variables name.")

    python_version: str | None = key(None, "For images: the version of Python, 3.11 or later.")
    base_image: str | None = key(None, "For images: a Debian-based image with Python to build on.")
    dockerfile_lines: list[str] = key(list, "For images: lines added to the Dockerfile.")
    pip_config_file: str | None = key(None, "For images: refused. Name the index in `pyproject.toml`.")
    source: Source | None = key(None, "For images: a uv project or workspace to install.")

    @field_validator("graphs")
    @classmethod
    def _ids_are_not_blank(cls, graphs: dict[str, GraphEntry]) -> dict[str, GraphEntry]:
        if not all(graph_id.strip() and not _UNPRINTABLE.search(graph_id) for graph_id in graphs):
            raise ValueError("a graph's id must be printable text")
        return graphs

    @field_validator("env", mode="before")
    @classmethod
    def _switches_as_text(cls, env: Any) -> Any:
        if not isinstance(env, dict):
            return env
        return {name: str(value).lower() if isinstance(value, bool) else value for name, value in env.items()}


PASSED_OVER = {
    "$schema": "It is for editors.",
    "api_version": "It chooses among LangChain's own images.",
    "image_distro": "It chooses among LangChain's own images.",
    "pip_installer": "graphdock's images install with uv.",
    "keep_pkg_tools": "graphdock's images remove no packaging tools.",
    "node_version": "Only JavaScript graphs and `ui` need Node.",
    "ui_config": "Only `ui` reads it.",
    "_INTERNAL_docker_tag": "It chooses among LangChain's own images.",
}
"""Top-level keys that real projects carry and that have no meaning here, with the reason."""

REFUSED = {
    "checkpointer.path": "A run's checkpoints are saved in the same transactions as its place in the queue, "
    "which another saver cannot join. Remove the key; `graphdock import` brings existing threads over.",
    "checkpointer.serde.pickle_fallback": "Unpickling stored bytes can run any code. Remove the key "
    "or set it to false.",
    "encryption": "Custom encryption handlers are not supported. Remove the key, and set "
    "LANGGRAPH_AES_KEY "
    "to encrypt data at rest.",
    "priority": "Runs start in the order in which they arrive. Remove the key.",
    "ui": "Generative UI components need a Node bundler, which graphdock does not have. Remove the key, and "
    "bundle the components with your front end.",
}
"""Keys that stop the start when they are set, with the reason."""
