"""Ctrl+C during start-up, sent as a terminal sends it, at the moment when a chosen module is imported."""

import pytest

from tests.cli.project_files import FILES

# Like some libraries, it turns whatever interrupts its import into an error of its own.
PRESS = """
import os, signal, sys, time

class Press:
    def find_spec(self, name, *_):
        if name == os.environ["AT"]:
            sys.meta_path.remove(self)
            try:
                os.killpg(0, signal.SIGINT)
                time.sleep(0.1)
            except BaseException as error:
                raise RuntimeError("the import failed") from error

sys.meta_path.insert(0, Press())
"""
IDUN = "agent: {config: {name: agent, graph_definition: 'graph.py:graph', checkpointer: {type: memory}}}"


@pytest.mark.parametrize("command", ["dev", "serve"])
@pytest.mark.parametrize(
    ("module", "status"), [("click", 130), ("pydantic", 0), ("dotenv", 0), ("shop.words", 0)]
)
def test_it_shows_no_traceback_and_leaves_nothing_behind(serve, tmp_path, command, module, status):
    files = FILES | {"config.yaml": IDUN, "hook/sitecustomize.py": PRESS}
    env = {"PYTHONPATH": "hook", "AT": module, "TMPDIR": tmp_path}
    server = serve(files=files, config="config.yaml", command=command, env=env, wait=False)

    assert (server.wait(), server.log) == (status, "")
    assert list(tmp_path.iterdir()) == []
