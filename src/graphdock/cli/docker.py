"""Calls Docker Compose. Its output goes straight to the terminal."""

import shutil
import subprocess
from pathlib import Path

from graphdock.errors import Unavailable


def compose_command() -> list[str]:
    """The command that runs Compose on a running engine."""
    if not shutil.which("docker"):
        raise Unavailable("Docker is not installed. Install it, or serve without it: `graphdock serve`.")
    if not _succeeds(["docker", "info"]):
        raise Unavailable("Docker's engine does not answer. Start it; `docker info` shows the fault.")
    for command in (["docker", "compose"], ["docker-compose"]):
        if _succeeds([*command, "version"]):
            return command
    raise Unavailable("Docker Compose is not installed. Install Docker's Compose plugin, 2.24 or later.")


def run_compose(command: list[str], file: Path, *arguments: str) -> None:
    if code := subprocess.call([*command, "--file", str(file), *arguments]):
        raise Unavailable(f"`{' '.join(command)} {arguments[0]}` failed with exit code {code}. See above.")


def _succeeds(command: list[str]) -> bool:
    try:
        return subprocess.run(command, capture_output=True, timeout=20).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False
