"""A library that comes only with another one may go with that one's next release."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import ROOT

# The user installs debugpy, and `--debug-port` says so.
NOT_OURS_TO_DECLARE = {"graphdock", "debugpy", *sys.stdlib_module_names}


def imported_names():
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module


def test_every_library_that_the_source_imports_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    declared = {canonicalize_name(Requirement(line).name) for group in groups for line in group}
    providers = packages_distributions()

    packages = {name.partition(".")[0] for name in imported_names()} - NOT_OURS_TO_DECLARE

    assert "langgraph" in packages
    assert [name for name in packages if not declared & set(map(canonicalize_name, providers[name]))] == []
