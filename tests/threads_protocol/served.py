"""The project that the protocol tests serve, and what they share."""

import json
import re
import subprocess
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path

from tests.support import ROOT, alternating
from tests.support.pages import examples

CONFORMANCE = ROOT / "tests/conformance/project"
MORE = ("held", "interview", "report", "signals", "relay", "supervisor", "letters")
KEPT = (
    "steps",
    "gated",
    "chat",
    "agent",
    "approval",
    "parallel",
    "nested",
    "failing",
    "typed",
    "factory_with_config",
)


def serve_project(serve, *, auth=True, config=None, graphs=None, files=None, **options):
    """`config`, `graphs` and `files` are added to the project's own."""
    base = json.loads((CONFORMANCE / "aegra.json").read_text())
    base["graphs"] = {name: base["graphs"][name] for name in KEPT}
    base["graphs"] |= {name: f"./more_graphs.py:{name}" for name in MORE} | (graphs or {})
    if auth:
        base["auth"] = {"path": "./names.py:auth"}
    own = {path.name: path.read_text() for path in Path(__file__).with_name("project").glob("*.py")}
    return serve(CONFORMANCE, files=own | {"aegra.json": base | (config or {})} | (files or {}), **options)


@contextmanager
def deployed(serve, database, **options):
    """Yields the URL of one server on SQLite, or of two on PostgreSQL, which get requests in turn."""
    servers = [
        serve_project(serve, database=database, wait=False, **options)
        for _ in range(2 if database.url else 1)
    ]
    for server in servers:
        server.wait_ready()
    with alternating(*(server.port for server in servers)) as url:
        yield url


def new_user(name="user"):
    return {"Authorization": f"Bearer {name}-{uuid.uuid4().hex}"}


def identity(headers):
    return headers["Authorization"].removeprefix("Bearer ")


def run_example(page, url):
    """What the page's first example prints."""
    code = re.sub(r"http://127.0.0.1:\d+", url, examples(page)[0])
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
