"""`graphdock down`. Data is deleted only on a yes."""

import os
import sys
from pathlib import Path

import click

from graphdock.cli import options
from graphdock.errors import Refused


@click.command()
@options.config
@options.compose_file
@click.option("--volumes", "-v", is_flag=True, help="Also delete the database.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before deleting it.")
def down(config: Path | None, file: Path | None, volumes: bool, yes: bool) -> None:
    """Stop what `up` started."""
    from graphdock.cli.docker import compose_command, run_compose
    from graphdock.config.environment import find_config
    from graphdock.scaffold.stack import compose_file

    if file is None:
        found = find_config(config, os.environ)
        file = compose_file(found.parent if found else Path.cwd())
    if not file.exists():
        return click.echo(f"There is no Compose file in {file.parent}, so nothing to stop.")
    compose = compose_command()
    if volumes and not yes:
        if not sys.stdin.isatty():
            raise Refused("--volumes deletes every thread, and there is no terminal to ask on. Add --yes.")
        click.confirm("Delete the database, with every thread in it?", abort=True)
    run_compose(compose, file, "down", *(["--volumes"] if volumes else []))
