"""`graphdock dockerfile`."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from graphdock.cli import options

if TYPE_CHECKING:
    from graphdock.config.settings import Settings
    from graphdock.scaffold.image import Image


@click.command()
@click.argument("path", type=options.FILE, required=False)
@options.config
@options.env_file
@click.option("--compose", "--add-docker-compose", is_flag=True, help="Also write the Compose file of `up`.")
@options.force_docker_files
def dockerfile(
    path: Path | None, config: Path | None, env_file: Path | None, compose: bool, force: bool
) -> None:
    """Write a Dockerfile for the project.

    It goes to PATH, or else beside the config.
    """
    from graphdock.scaffold.files import slug_of

    settings = image_settings(config, env_file)
    image = write_docker_files(settings, path, compose=compose, force=force)
    file, context = (os.path.relpath(place) for place in (image.dockerfile, image.context))
    command = ["docker", "build", "--tag", slug_of(settings.name), "--file", file, context]
    click.echo(f"Build the image with: {shlex.join(command)}")


def image_settings(config: Path | None, env_file: Path | None) -> "Settings":
    from graphdock.config.load import load_settings

    # The image is given its database when it starts, so the settings must load as if it had one.
    return load_settings(config, command="up", env_file=env_file, postgres=True, environ=dict(os.environ))


def write_docker_files(settings: "Settings", path: Path | None, *, compose: bool, force: bool) -> "Image":
    from graphdock.cli.report import report, writing
    from graphdock.scaffold.image import write_image
    from graphdock.scaffold.stack import write_stack

    with writing():
        image = write_image(settings, path.resolve() if path else settings.root / "Dockerfile", force=force)
        stack = write_stack(settings, image, force=force) if compose else []
    report([*image.written, *stack], [*settings.warnings, *image.notes])
    return image
