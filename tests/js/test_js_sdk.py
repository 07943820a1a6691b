import subprocess
from pathlib import Path

from tests.support import clean_environment, require, unavailable
from tests.threads_protocol.served import deployed

HERE = Path(__file__).parent


def test_the_official_javascript_sdk_works(serve, database, tmp_path):
    node = require("node")
    if not (HERE / "node_modules").exists():
        unavailable("@langchain/langgraph-sdk")
    with deployed(serve, database, auth=False) as url:
        done = subprocess.run(
            [node, "--experimental-websocket", "--test-force-exit", "--test-reporter=tap", "sdk.test.mjs"],
            cwd=HERE,
            env=clean_environment({"GRAPHDOCK_URL": url, "TMPDIR": tmp_path}),
            capture_output=True,
            text=True,
            timeout=100,
        )
    assert done.returncode == 0 and "# pass 13\n" in done.stdout, done.stdout + done.stderr
