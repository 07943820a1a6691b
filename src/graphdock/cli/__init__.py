"""The command line. Commands import the server late, so that `--help` is instant."""

import signal
from typing import Any

from graphdock.cli.failures import explained
from graphdock.cli.signals import exit_on, unwinding


def main() -> None:
    exit_on(signal.SIGINT, status=130)
    import typer

    from graphdock.cli.app import build_app

    program = typer.main.get_command(build_app())
    _let_commands_unwind(program)
    with explained():
        program()


def _let_commands_unwind(command: Any) -> None:
    """Until a command runs, Ctrl+C has nothing to undo."""
    for member in getattr(command, "commands", {}).values():
        _let_commands_unwind(member)
    if command.callback:
        command.callback = unwinding(signal.SIGINT)(command.callback)
