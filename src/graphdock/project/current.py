"""The project that `get_prompt` and `get_mcp_tools` answer for.

User code calls them with no arguments, at import time and from any thread, so this is the one thing
that belongs to the process. Outside a server, as in a project's tests, they find the config file.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from graphdock.config.load import load_settings
from graphdock.config.settings import Settings


@dataclass(frozen=True, slots=True)
class CurrentProject:
    settings: Settings
    mcp_tools: dict[str, list[Any]] = field(default_factory=dict)
    """The tools of each server that has been asked for them."""


_served: list[CurrentProject] = []


def make_current(settings: Settings) -> None:
    """Call this before any of the project's code is imported."""
    _served[:] = [CurrentProject(settings)]


def current_project(config_path: str | Path | None = None) -> CurrentProject:
    if config_path is None and _served:
        return _served[0]
    path = Path(config_path) if config_path else None
    return CurrentProject(load_settings(path, command="check", environ=dict(os.environ)))
