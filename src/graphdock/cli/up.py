"""`graphdock up`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from graphdock.cli import options
from graphdock.cli.docker import compose_command, run_compose
from graphdock.cli.dockerfile import Force, image_settings, write_docker_files

ComposeFile = Annotated[
    Path | None, Option("--file", "-f", exists=True, dir_okay=False, help="A Compose file of your own.")
]


def up(
    services: Annotated[list[str] | None, Argument(help="The services to start. Else all.")] = None,
    config: options.Config = None,
    env_file: options.EnvFile = None,
    file: ComposeFile = None,
    build: Annotated[bool, Option(help="Build the image first.")] = True,
    force: Force = False,
) -> None:
    """Run the project in Docker, with PostgreSQL and Redis."""
    from graphdock.scaffold.files import is_unedited
    from graphdock.scaffold.stack import compose_file

    compose = compose_command()
    arguments = ["up", "--detach", "--wait", "--build" if build else "--no-build", *(services or [])]
    if file:
        return run_compose(compose, file, *arguments)
    settings = image_settings(config, env_file)
    write_docker_files(settings, None, compose=True, force=force)
    file = compose_file(settings.root)
    run_compose(compose, file, *arguments)
    if not is_unedited(file):
        typer.echo(f"{file.name} is yours, so it decides which ports are open.")
    elif not services or "api" in services:
        reach = "other machines too" if settings.auth.enabled else "this machine only, as there is no auth"
        url = f"http://127.0.0.1:{settings.port}{settings.http.mount_prefix}"
        typer.echo(f"The API is at {url}, for {reach}.")
