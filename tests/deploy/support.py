"""Stand-ins for what needs a Docker engine, and a way to answer a command's questions."""

import json
import os
import pty
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support import clean_environment, require
from tests.support.server import GRAPHDOCK


def uv() -> Path:
    beside = Path(sys.executable).with_name("uv")
    return beside if beside.exists() else require("uv")


def installing_environment(**more) -> dict[str, str]:
    """For uv, which needs this machine's index and certificates."""
    environment = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    path = os.pathsep.join([str(uv().parent), *os.get_exec_path()])
    return {**environment, "PATH": path, "UV_PYTHON": sys._base_executable, **more}


def run(*command, **options) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def write_files(folder: Path, files: dict) -> None:
    """A dict is written as JSON."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def on_terminal(*arguments, answers: str, cwd: Path, env: dict | None = None) -> subprocess.CompletedProcess:
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, answers.encode())
        return subprocess.run(
            [GRAPHDOCK, *arguments],
            stdin=terminal,
            capture_output=True,
            text=True,
            cwd=cwd,
            env=clean_environment(env),
            timeout=60,
        )
    finally:
        os.close(keyboard)
        os.close(terminal)


class FakeDocker:
    """A `docker` that only records how it was called. It comes first on the PATH in `env`."""

    def __init__(self, folder: Path, *, engine: bool = True):
        folder.mkdir(exist_ok=True)
        self._log = folder / "calls"
        self._log.touch()
        program = folder / "docker"
        program.write_text(f'#!/bin/sh\necho "$@" >> {shlex.quote(str(self._log))}\nexit {int(not engine)}\n')
        program.chmod(0o755)
        self.env = {"PATH": os.pathsep.join([str(folder), *os.get_exec_path()])}

    @property
    def compose_calls(self) -> list[str]:
        """What followed `compose --file FILE`."""
        return re.findall(r"(?m)^compose --file \S+ (.*)$", self._log.read_text())


@dataclass
class Built:
    workdir: Path
    env: dict[str, str]
    command: list[str]
    health_check: list[str]


def build_without_docker(dockerfile: Path, context: Path, top: Path) -> Built:
    """Carry out a Dockerfile with /app and /opt under `top`. Steps that set up the system are left out."""
    text = re.sub(r"(?<![\w.])/(app|opt)\b", rf"{top}/\1", dockerfile.read_text()).replace("\\\n", " ")
    top.mkdir()
    built = Built(top, {}, [], [])
    ignored = re.findall(r"(?m)^\*\*/(.+)$", (context / ".dockerignore").read_text())
    stage_env: dict[str, str] = {}
    for instruction, rest in re.findall(r"(?m)^([A-Z]+) (.*)$", text):
        if instruction == "FROM":
            if rest.startswith("base"):
                built.env = built.env or dict(stage_env)
                stage_env = built.env if rest == "base" else dict(built.env)
        elif instruction == "ENV":
            pairs = shlex.split(rest.replace("$PATH", installing_environment()["PATH"]))
            stage_env.update(pair.split("=", 1) for pair in pairs)
        elif instruction == "WORKDIR":
            built.workdir = Path(json.loads(rest))
            built.workdir.mkdir(parents=True, exist_ok=True)
        elif instruction == "COPY" and "--from" not in rest:
            *sources, target = json.loads(rest)
            for source in sources:
                if (context / source).is_dir():
                    ignore = shutil.ignore_patterns(*ignored)
                    shutil.copytree(context / source, target, ignore=ignore, dirs_exist_ok=True)
                else:
                    shutil.copy(context / source, built.workdir / target)
        elif instruction == "RUN" and not re.search(r"useradd|apt-get|/uv/bin/pip", rest):
            step = rest.replace("python -m venv", f"{sys._base_executable} -m venv --without-pip")
            # Compiling every library would take longer than all the other steps.
            environment = installing_environment(**stage_env | {"UV_COMPILE_BYTECODE": "0"})
            run("sh", "-c", step, cwd=built.workdir, env=environment)
        elif instruction == "HEALTHCHECK":
            built.health_check = json.loads(rest.partition("CMD")[2])
        elif instruction == "CMD":
            built.command = json.loads(rest)
    return built
