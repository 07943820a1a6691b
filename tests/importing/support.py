"""The project that sources are filled with, and readers of what `graphdock import` prints."""

import importlib.util
import re
import shutil
from pathlib import Path

from tests.support import run_graphdock

PROJECT = Path(__file__).with_name("project")


def say(text):
    return {"messages": [{"role": "user", "content": text}]}


def texts(values):
    return [message["content"] for message in values["messages"]]


def as_user(server, name):
    return server.client_with({"Authorization": f"Bearer {name}"})


def copy_of_project(folder: Path) -> Path:
    return Path(shutil.copytree(PROJECT, folder / "project", ignore=shutil.ignore_patterns("__pycache__")))


def graphs_as(module_name: str):
    """The project's graphs, loaded under the name that another server would give their module."""
    spec = importlib.util.spec_from_file_location(module_name, PROJECT / "graphs.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Imported:
    def __init__(self, project, *arguments, env=None, code=0):
        done = run_graphdock("import", *arguments, cwd=project, env=env)
        assert done.returncode == code, done.stdout
        self.output = done.stdout
        rows = re.findall(r"(?m)^([A-Z][a-z ]+?) +([\d,]+) +([\d,]+) +([\d,]+) *$", done.stdout)
        self.counts = {kind: tuple(int(n.replace(",", "")) for n in numbers) for kind, *numbers in rows}
        """Imported, already here and failed, by kind."""
