"""Flags that several commands share."""

from pathlib import Path

import click

ANY_PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _only_the_server(_context: click.Context, _flag: click.Parameter, app: str | None) -> None:
    if app not in (None, "aegra_api.main:app"):
        raise click.BadParameter(
            "graphdock builds its own app. Name yours under `http.app` in the config file."
        )


config = click.option(
    "--config",
    "-c",
    type=ANY_PATH,
    help="The config file. Else AEGRA_CONFIG, aegra.json, langgraph.json or config.yaml.",
)
env_file = click.option("--env-file", "-e", type=ANY_PATH, help="A dotenv file to read in place of .env.")
host = click.option("--host", help="The address to bind; :: is every IPv6 and IPv4 address. Beats HOST.")
port = click.option(
    "--port", type=click.IntRange(0, 65535), help="The port: 2026 unless PORT sets it. 0 takes a free one."
)
app = click.option(
    "--app",
    callback=_only_the_server,
    expose_value=False,
    help="For Aegra's scripts: only aegra_api.main:app is allowed.",
)
certificate = click.option("--ssl-certfile", type=EXISTING_FILE, help="Serve HTTPS with this certificate.")
private_key = click.option("--ssl-keyfile", type=EXISTING_FILE, help="The certificate's private key.")
compose_file = click.option("--file", "-f", type=EXISTING_FILE, help="A Compose file of your own.")
force_docker_files = click.option(
    "--force", is_flag=True, help="Replace Docker files that you wrote or edited."
)
