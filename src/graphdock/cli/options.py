"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option


def _only_the_server(app: str | None) -> str | None:
    if app not in (None, "aegra_api.main:app"):
        raise BadParameter("graphdock builds its own app. Name yours under `http.app` in the config file.")
    return app


Config = Annotated[
    Path | None,
    Option(
        "--config",
        "-c",
        help="The config file. Else AEGRA_CONFIG, aegra.json, langgraph.json or config.yaml.",
    ),
]
EnvFile = Annotated[Path | None, Option("--env-file", "-e", help="A dotenv file to read in place of .env.")]
Host = Annotated[
    str | None, Option(help="The address to bind; :: is every IPv6 and IPv4 address. Beats HOST.")
]
Port = Annotated[
    int | None, Option(min=0, max=65535, help="The port: 2026 unless PORT sets it. 0 takes a free one.")
]
App = Annotated[
    str | None,
    Option(callback=_only_the_server, help="For Aegra's scripts: only aegra_api.main:app is allowed."),
]
Certificate = Annotated[
    Path | None, Option(exists=True, dir_okay=False, help="Serve HTTPS with this certificate.")
]
PrivateKey = Annotated[
    Path | None, Option(exists=True, dir_okay=False, help="The certificate's private key.")
]
