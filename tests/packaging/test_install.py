"""Installed away from the checkout, with no extras, the package is whole and small."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.support import ROOT, require

PROJECT = ROOT / "tests" / "conformance" / "project"

pytestmark = pytest.mark.timeout(300)


def run(*command, cwd: Path) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory) -> Path:
    """The working tree as a commit, so that what is tested is not just what was last committed."""
    git, folder = require("git"), tmp_path_factory.mktemp("repository")
    run(git, "init", "--quiet", cwd=folder)
    run(git, f"--work-tree={ROOT}", "add", "--all", cwd=folder)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    run(git, *author, "commit", "--quiet", "--no-verify", "--message=Snapshot", cwd=folder)
    run(git, "checkout", "--", ".", cwd=folder)
    return folder


def wheel(repository: Path, folder: Path) -> str:
    """Built from the source distribution, so a file that either one lacks is noticed."""
    run(find_uv_bin(), "build", "--quiet", "--out-dir", folder / "dist", cwd=repository)
    [built] = (folder / "dist").glob("*.whl")
    return str(built)


def git_url(repository: Path, folder: Path) -> str:
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_serves_a_run_from_under_150_mb(source, repository, tmp_path, serve):
    uv, venv = find_uv_bin(), tmp_path / "venv"
    run(uv, "venv", "--quiet", "--python", sys.executable, venv, cwd=tmp_path)
    options = ["--quiet", "--python", venv / "bin" / "python", "--constraints", ROOT / "constraints.txt"]
    run(uv, "pip", "install", *options, source(repository, tmp_path), cwd=tmp_path)

    files = [path for path in venv.rglob("*") if path.is_file() and not path.is_symlink()]
    assert sum(path.stat().st_size for path in files) < 150e6
    [installed] = venv.glob("lib/*/site-packages/graphdock")
    source_tree = repository / "src" / "graphdock"
    assert {p.relative_to(installed) for p in installed.rglob("*")} == {
        p.relative_to(source_tree) for p in source_tree.rglob("*")
    }
    versions = {run(venv / "bin" / name, "version", cwd=tmp_path) for name in ("graphdock", "aegra")}
    assert len(versions) == 1

    server = serve(PROJECT, command=[venv / "bin" / "graphdock", "serve"], env={"PYTHONPATH": ""})
    assert server.client.runs.wait(None, "steps", input={"log": []}) == {"log": ["a", "b", "c"]}
    assert server.answers("/docs") == 200
    server.stop()

    signing_in = {"auth": {"oidc": {"issuer": "https://issuer.example", "audience": "a"}}, "graphs": {}}
    for needs_crypto in ({"env": {"LANGGRAPH_AES_KEY": "k" * 32}}, {"files": {"aegra.json": signing_in}}):
        refused = serve(PROJECT, command=[venv / "bin" / "graphdock", "serve"], wait=False, **needs_crypto)
        assert (refused.wait(), "graphdock[crypto]" in refused.log) == (1, True)
    shutil.rmtree(venv)
