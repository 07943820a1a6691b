"""`graphdock serve`."""

from enum import StrEnum
from typing import Annotated

from typer import Option

from graphdock.cli import options
from graphdock.cli.signals import until_stopped


class Role(StrEnum):
    all = "all"
    api = "api"
    worker = "worker"


def serve(
    config: options.Config = None,
    host: options.Host = None,
    port: options.Port = None,
    env_file: options.EnvFile = None,
    workers: Annotated[
        int | None, Option(min=1, max=256, help="Instances on the port. Needs PostgreSQL.")
    ] = None,
    role: Annotated[
        Role | None,
        Option(
            case_sensitive=False, help="api executes no runs; worker serves only probes. Needs PostgreSQL."
        ),
    ] = None,
    ssl_certfile: options.Certificate = None,
    ssl_keyfile: options.PrivateKey = None,
    app: options.App = None,
) -> None:
    """Serve the project in production."""
    with until_stopped() as stack:
        from graphdock.cli.launch import Launch
        from graphdock.cli.supervise import run

        launch = Launch(
            command="serve",
            config=config,
            host=host,
            port=port,
            env_file=env_file,
            workers=workers,
            role=role,
            ssl_certfile=ssl_certfile,
            ssl_keyfile=ssl_keyfile,
        )
        run(launch, stack)
