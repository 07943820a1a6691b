"""The checkout's own virtual environment, at the versions in constraints.txt. Standard library only."""

import shutil
import subprocess
import sys

from scripts.toolbox import ROOT

VENV = ROOT / ".venv"
BIN = VENV / "bin"


def run_or_exit(*command, advice: str, input: str = "") -> None:
    if subprocess.run(command, cwd=ROOT, input=input, text=True).returncode:
        sys.exit(advice)


def recent_python() -> str:
    if sys.version_info >= (3, 11):  # noqa: UP036 - this file runs on whatever `python3` is
        return sys.executable
    for minor in range(11, 20):
        if found := shutil.which(f"python3.{minor}"):
            return found
    sys.exit(f"graphdock needs Python 3.11 or later; this is {sys.version.split()[0]}.")


def install(checkout: str, *more: str) -> None:
    """`checkout` is `.` with its extras, and `more` goes to uv. What is already there is left untouched."""
    python, advice = BIN / "python", f"Could not set up {VENV}: see the error above."
    if not python.exists():
        print(f"Setting up {VENV}", flush=True)
        run_or_exit(recent_python(), "-m", "venv", "--without-pip", VENV, advice=advice)
    uv = shutil.which("uv", path=BIN) or shutil.which("uv")
    if not uv:
        run_or_exit(python, "-m", "ensurepip", advice=f"{advice} On Debian and Ubuntu, install python3-venv.")
        run_or_exit(python, "-m", "pip", "install", "--quiet", "-c", "constraints.txt", "uv", advice=advice)
        uv = BIN / "uv"
    options = ["--quiet", "--python", python, "--constraints", "constraints.txt"]
    # Named on the command line, the checkout would be reinstalled each time, under the servers that run from it.
    run_or_exit(uv, "pip", "install", *options, *more, "-r", "-", input=f"-e {checkout}", advice=advice)
