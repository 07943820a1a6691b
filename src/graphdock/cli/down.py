"""`graphdock down`. Data is deleted only on a yes."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from graphdock.cli import options
from graphdock.cli.docker import compose_command, run_compose
from graphdock.cli.up import ComposeFile
from graphdock.errors import Refused


def down(
    config: options.Config = None,
    file: ComposeFile = None,
    volumes: Annotated[bool, Option("--volumes", "-v", help="Also delete the database.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask before deleting it.")] = False,
) -> None:
    """Stop what `up` started."""
    from graphdock.config.environment import find_config
    from graphdock.scaffold.stack import compose_file

    if file is None:
        found = find_config(config, os.environ)
        file = compose_file(found.parent if found else Path.cwd())
    if not file.exists():
        return typer.echo(f"There is no Compose file in {file.parent}, so nothing to stop.")
    compose = compose_command()
    if volumes and not yes:
        if not sys.stdin.isatty():
            raise Refused("--volumes deletes every thread, and there is no terminal to ask on. Add --yes.")
        typer.confirm("Delete the database, with every thread in it?", abort=True)
    run_compose(compose, file, "down", *(["--volumes"] if volumes else []))
