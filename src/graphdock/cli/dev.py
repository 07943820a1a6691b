"""`graphdock dev`. Each flag of `aegra dev` and `langgraph dev` is honoured or refused."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from graphdock.cli import options
from graphdock.cli.launch import Debugger, Launch
from graphdock.cli.signals import STOP, until_stopped, unwinding


def dev(
    config: options.Config = None,
    host: options.Host = None,
    port: options.Port = None,
    env_file: options.EnvFile = None,
    reload: Annotated[bool, Option(help="Restart when code, the config or a dotenv file changes.")] = True,
    postgres: Annotated[bool, Option("--postgres", help="Start a local PostgreSQL, and use it.")] = False,
    file: Annotated[
        Path | None,
        Option(
            "--file",
            "-f",
            exists=True,
            dir_okay=False,
            help="The Compose file for --postgres, which it implies.",
        ),
    ] = None,
    no_db_check: Annotated[
        bool,
        Option(
            "--no-db-check", help="Start no database. With --postgres, use the one that POSTGRES_* names."
        ),
    ] = False,
    debug_port: Annotated[
        int | None, Option(min=1, max=65535, help="Listen for a debugger. Needs debugpy.")
    ] = None,
    debug_host: Annotated[str | None, Option(help="The debugger's address, in place of 127.0.0.1.")] = None,
    wait_for_client: Annotated[
        bool, Option("--wait-for-client", help="Start once a debugger has attached.")
    ] = False,
    n_jobs_per_worker: Annotated[
        int | None, Option(min=1, help="Runs at once. Beats MAX_CONCURRENT_RUNS.")
    ] = None,
    server_log_level: Annotated[
        str | None, Option(help="The lowest level that is logged. Beats LOG_LEVEL.")
    ] = None,
    studio_url: Annotated[
        str | None, Option(help="Studio's URL, in place of https://smith.langchain.com.")
    ] = None,
    ssl_certfile: options.Certificate = None,
    ssl_keyfile: options.PrivateKey = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Always so: no browser is opened.")] = False,
    allow_blocking: Annotated[
        bool,
        Option("--allow-blocking", help="Always so: a blocking call is logged, and does not fail the run."),
    ] = False,
    tunnel: Annotated[bool, Option("--tunnel", help="Refused: graphdock opens no public tunnel.")] = False,
    app: options.App = None,
) -> None:
    """Serve the project for development, and reload it when it changes."""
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
        config=config,
        host=host,
        port=port,
        env_file=env_file,
        postgres=postgres or file is not None,
        overrides={name: str(value) for name, value in overrides.items() if value is not None},
        studio_url=studio_url,
        ssl_certfile=ssl_certfile,
        ssl_keyfile=ssl_keyfile,
        debugger=Debugger(debug_host or "127.0.0.1", debug_port, wait_for_client) if debug_port else None,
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
