"""`graphdock dev`. Each flag of `aegra dev` and `langgraph dev` is honoured or refused."""

from pathlib import Path
from typing import Any

import click
from click import BadParameter

from graphdock.cli import options
from graphdock.cli.signals import STOP, until_stopped, unwinding


@click.command()
@options.config
@options.host
@options.port
@options.env_file
@click.option(
    "--reload/--no-reload", default=True, help="Restart when code, the config or a dotenv file changes."
)
@click.option("--postgres", is_flag=True, help="Start a local PostgreSQL, and use it.")
@click.option(
    "--file", "-f", type=options.EXISTING_FILE, help="The Compose file for --postgres, which it implies."
)
@click.option(
    "--no-db-check",
    is_flag=True,
    help="Start no database. With --postgres, use the one that POSTGRES_* names.",
)
@click.option("--debug-port", type=click.IntRange(1, 65535), help="Listen for a debugger. Needs debugpy.")
@click.option("--debug-host", help="The debugger's address, in place of 127.0.0.1.")
@click.option("--wait-for-client", is_flag=True, help="Start once a debugger has attached.")
@click.option("--n-jobs-per-worker", type=click.IntRange(1), help="Runs at once. Beats MAX_CONCURRENT_RUNS.")
@click.option("--server-log-level", help="The lowest level that is logged. Beats LOG_LEVEL.")
@click.option("--studio-url", help="Studio's URL, in place of https://smith.langchain.com.")
@options.certificate
@options.private_key
@click.option("--no-browser", is_flag=True, expose_value=False, help="Always so: no browser is opened.")
@click.option(
    "--allow-blocking",
    is_flag=True,
    expose_value=False,
    help="Always so: a blocking call is logged, and does not fail the run.",
)
@click.option("--tunnel", is_flag=True, help="Refused: graphdock opens no public tunnel.")
@options.app
def dev(
    reload: bool,
    postgres: bool,
    file: Path | None,
    no_db_check: bool,
    debug_port: int | None,
    debug_host: str | None,
    wait_for_client: bool,
    n_jobs_per_worker: int | None,
    server_log_level: str | None,
    studio_url: str | None,
    tunnel: bool,
    **as_for_serve: Any,
) -> None:
    """Serve the project for development, and reload it when it changes."""
    from dataclasses import replace

    from graphdock.cli.launch import Debugger, Launch

    if tunnel:
        raise BadParameter(
            "graphdock opens no public tunnel. Add `auth`, run a tunnel of your own, and set "
            "SERVER_URL to its URL.",
            param_hint="--tunnel",
        )
    if debug_port is None and (wait_for_client or debug_host):
        raise BadParameter(
            "give --debug-port too.", param_hint="--wait-for-client" if wait_for_client else "--debug-host"
        )
    if studio_url and not studio_url.startswith(("http://", "https://")):
        raise BadParameter("must start with http:// or https://.", param_hint="--studio-url")

    overrides = {"MAX_CONCURRENT_RUNS": n_jobs_per_worker, "LOG_LEVEL": server_log_level}
    launch = Launch(
        command="dev",
        postgres=postgres or file is not None,
        overrides={name: str(value) for name, value in overrides.items() if value is not None},
        studio_url=studio_url,
        debugger=Debugger(debug_host or "127.0.0.1", debug_port, wait_for_client) if debug_port else None,
        **as_for_serve,
    )
    with until_stopped() as stack:
        if launch.postgres and not no_db_check:
            from graphdock.cli.local_postgres import local_postgres

            server = local_postgres(launch.preview(), file)
            with unwinding(*STOP):
                url = stack.enter_context(server)
            launch = replace(launch, overrides={**launch.overrides, "DATABASE_URL": url})
        elif launch.postgres and not launch.preview().database.url:
            raise BadParameter(
                "set POSTGRES_* or DATABASE_URL, or let graphdock start PostgreSQL.",
                param_hint="--no-db-check",
            )
        if reload:
            from graphdock.cli.reload import run
        else:
            from graphdock.cli.supervise import run
        run(launch, stack)
