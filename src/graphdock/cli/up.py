"""`graphdock up`."""

from pathlib import Path

import click

from graphdock.cli import options
from graphdock.cli.dockerfile import image_settings, write_docker_files


@click.command()
@click.argument("services", nargs=-1)
@options.config
@options.env_file
@options.compose_file
@click.option("--build/--no-build", default=True, help="Build the image first.")
@options.force_docker_files
def up(
    services: tuple[str, ...],
    config: Path | None,
    env_file: Path | None,
    file: Path | None,
    build: bool,
    force: bool,
) -> None:
    """Run the project in Docker, with PostgreSQL and Redis.

    It starts the SERVICES that you name, or else all.
    """
    from graphdock.cli.docker import compose_command, run_compose
    from graphdock.scaffold.files import is_unedited
    from graphdock.scaffold.stack import compose_file

    compose = compose_command()
    arguments = ["up", "--detach", "--wait", "--build" if build else "--no-build", *services]
    if file:
        return run_compose(compose, file, *arguments)
    settings = image_settings(config, env_file)
    write_docker_files(settings, None, compose=True, force=force)
    file = compose_file(settings.root)
    run_compose(compose, file, *arguments)
    if not is_unedited(file):
        click.echo(f"{file.name} is yours, so it decides which ports are open.")
    elif not services or "api" in services:
        reach = "other machines too" if settings.auth.enabled else "this machine only, as there is no auth"
        url = f"http://127.0.0.1:{settings.port}{settings.http.mount_prefix}"
        click.echo(f"The API is at {url}, for {reach}.")
