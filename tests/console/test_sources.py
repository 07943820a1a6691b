import subprocess
from pathlib import Path

from tests.support import require, unavailable

HERE = Path(__file__).parent


def npm_run(script):
    require("node")
    if not (HERE / "node_modules").is_dir():
        unavailable("the packages of tests/console/package.json")
    done = subprocess.run(
        [require("npm"), "run", "--silent", script], cwd=HERE, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_scripts_pass_a_strict_type_check():
    npm_run("types")


def test_the_scripts_and_styles_are_formatted():
    npm_run("formatted")
