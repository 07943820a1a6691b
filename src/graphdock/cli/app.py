"""The table of commands."""

import typer

from graphdock.cli import db
from graphdock.cli.check import check
from graphdock.cli.dev import dev
from graphdock.cli.dockerfile import dockerfile
from graphdock.cli.down import down
from graphdock.cli.importing import import_
from graphdock.cli.init import init
from graphdock.cli.serve import serve
from graphdock.cli.store import store_commands
from graphdock.cli.up import up
from graphdock.cli.version import version, version_flag


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="A self-hosted server for LangGraph agents.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(version_flag)
    for command in (init, dev, serve, check, up, down, dockerfile, import_, version):
        # Without `short_help`, the list of commands cuts each description off at the end of its line.
        app.command(command.__name__.rstrip("_"), short_help=command.__doc__)(command)
    app.add_typer(db.app, name="db")
    app.add_typer(store_commands(), name="store")
    return app
