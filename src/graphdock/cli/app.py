"""The table of commands."""

import signal
from typing import Any

import click

from graphdock.cli.check import check
from graphdock.cli.db import db
from graphdock.cli.dev import dev
from graphdock.cli.dockerfile import dockerfile
from graphdock.cli.down import down
from graphdock.cli.importing import import_
from graphdock.cli.init import init
from graphdock.cli.serve import serve
from graphdock.cli.signals import unwinding
from graphdock.cli.store import store
from graphdock.cli.up import up
from graphdock.cli.version import version


class _Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order in which a newcomer needs them."""
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        """Until a command runs, Ctrl+C has nothing to undo."""
        try:
            with unwinding(signal.SIGINT):
                return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(130)


def build_app() -> click.Group:
    app = _Program(
        "graphdock",
        [init, dev, serve, check, up, down, dockerfile, import_, version, db, store],
        help="A self-hosted server for LangGraph agents.",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for command in (*app.commands.values(), *db.commands.values(), *store.commands.values()):
        # Without `short_help`, a list of commands cuts each description off at the end of its line.
        command.short_help = (command.help or "").partition("\n")[0]
    with_version = click.version_option(
        package_name="graphdock", message="graphdock %(version)s", help="Show the version."
    )
    return with_version(app)
