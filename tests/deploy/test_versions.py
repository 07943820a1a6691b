"""The bounds in pyproject.toml: the lowest work, and none keeps graphdock from its usual neighbours."""

import os
import re
import sys
import tomllib

import pytest
from packaging.version import Version

from scripts.toolbox import TOOLS
from tests.deploy.support import installing_environment, run, uv
from tests.support import ROOT

# Named, so that it too is taken at the lowest release that LangGraph's own floor allows.
WITH_LANGGRAPH = "langgraph-prebuilt"


@pytest.fixture
def lowest():
    """An environment with each dependency exactly at its floor. It is kept between runs, for its bytecode."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = [*project["dependencies"], *project["optional-dependencies"]["search"]]
    floors = [requirement.replace(">=", "==") for requirement in declared]
    folder, env = TOOLS / "lowest", installing_environment()
    if not (folder / "bin/python").exists():
        run(uv(), "venv", "--clear", folder, env=env)
    install = ["pip", "install", "--python", folder, "--resolution", "lowest-direct", "--exact"]
    run(uv(), *install, "--editable", ROOT, *floors, WITH_LANGGRAPH, env=env, cwd=TOOLS)
    return folder


@pytest.mark.timeout(600)
@pytest.mark.skipif(sys.version_info >= (3, 13), reason="some floors have no build for later Pythons")
def test_the_conformance_suite_passes_on_the_lowest_versions(lowest, tmp_path):
    env = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "CONFORMANCE_"))
    }
    env["GRAPHDOCK_UNDER_TEST"] = str(lowest / "bin/graphdock")
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", "--basetemp", tmp_path / "suite"]
    # All of it on SQLite, and enough of it to exercise asyncpg and the Redis client.
    tests = ["tests/conformance", "-k", "sqlite] or (redis] and test_interrupts)"]

    output = run(sys.executable, "-m", "pytest", *options, *tests, cwd=ROOT, env=env)

    assert int(re.search(r"(\d+) passed", output)[1]) > 200


def test_graphdock_resolves_beside_langgraphs_cli_and_deepagents(tmp_path):
    (tmp_path / "requirements.in").write_text(
        f"graphdock[all] @ {ROOT.as_uri()}\nlanggraph-cli[inmem]\ndeepagents\n"
    )

    run(
        uv(),
        "pip",
        "compile",
        "--quiet",
        "requirements.in",
        "--output-file",
        "pins.txt",
        cwd=tmp_path,
        env=installing_environment(),
    )

    chosen = dict(
        line.split("==") for line in (tmp_path / "pins.txt").read_text().splitlines() if "==" in line
    )
    # A resolver can escape a conflict by going back to a release too old to be of use.
    assert Version(chosen["langgraph-api"]) >= Version("0.16")
    assert Version(chosen["deepagents"]) >= Version("0.7")
