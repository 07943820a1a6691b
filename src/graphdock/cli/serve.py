"""`graphdock serve`."""

from typing import Any

import click

from graphdock.cli import options
from graphdock.cli.signals import until_stopped


@click.command()
@options.config
@options.host
@options.port
@options.env_file
@click.option("--workers", type=click.IntRange(1, 256), help="Instances on the port. Needs PostgreSQL.")
@click.option(
    "--role",
    type=click.Choice(["all", "api", "worker"], case_sensitive=False),
    help="api executes no runs; worker serves only probes. Needs PostgreSQL.",
)
@options.certificate
@options.private_key
@options.app
def serve(**flags: Any) -> None:
    """Serve the project in production."""
    with until_stopped() as stack:
        from graphdock.cli.launch import Launch
        from graphdock.cli.supervise import run

        run(Launch(command="serve", **flags), stack)
