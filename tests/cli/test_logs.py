import json
import subprocess
import sys

import pytest

from tests.support.server import clean_environment

PROGRAM = """
import logging, warnings, structlog
from graphdock.config.load import load_settings
from graphdock.telemetry.logs import configure_logs

settings = load_settings(command="db")
configure_logs(settings)
configure_logs(settings)
structlog.contextvars.bind_contextvars(run_id="r1")
structlog.get_logger("ours").debug("hidden")
logging.getLogger("httpx").info("hidden")
logging.getLogger("uvicorn.error").warning("caf\\u00e9 \\ud800 %s", 1)

def fail(password):
    raise ValueError("bad")

try:
    fail("hunter" + "2")
except ValueError:
    structlog.get_logger("ours").exception("failed")
"""


def logs(folder, **env):
    options = {"cwd": folder, "env": clean_environment(env), "capture_output": True, "check": True}
    return subprocess.run([sys.executable, "-c", PROGRAM], **options).stderr.decode()


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_in_production_each_log_is_one_json_line_with_its_context(tmp_path, encoding):
    lines = [
        json.loads(line)
        for line in logs(tmp_path, ENV_MODE="PRODUCTION", PYTHONIOENCODING=encoding).splitlines()
    ]
    assert [(line["logger"], line["level"], line["event"], line["run_id"]) for line in lines] == [
        ("uvicorn.error", "warning", "café \ufffd 1", "r1"),
        ("ours", "error", "failed", "r1"),
    ]
    assert lines[1]["exception"].endswith("ValueError: bad")
    assert "hunter2" not in str(lines)


def test_text_logs_show_a_traceback_without_its_locals_on_any_terminal(tmp_path):
    text = logs(tmp_path, LOG_FORMAT="text", PYTHONIOENCODING="ascii")
    assert all(part in text for part in ("run_id=r1", "ValueError: bad"))
    assert not any(part in text for part in ("hunter2", "hidden", "Logging error"))
