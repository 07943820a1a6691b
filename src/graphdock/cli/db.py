"""`graphdock db`: the database's schema, and backups."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from graphdock.cli import direct, options
from graphdock.errors import ConfigError

if TYPE_CHECKING:
    from graphdock.config.settings import Settings
    from graphdock.storage.database import Database

T = TypeVar("T")


@click.group()
@options.config
@options.env_file
@click.pass_context
def db(context: click.Context, config: Path | None, env_file: Path | None) -> None:
    """Manage the database's schema, and back it up."""
    context.obj = (config, env_file)


def settings_of(config: Path | None) -> "Settings":
    of_group, env_file = click.get_current_context().obj
    return direct.start("db", config or of_group, env_file)


def with_database(settings: "Settings", work: Callable[["Database"], Awaitable[T]]) -> T:
    from graphdock.storage.setup import make_database

    return direct.while_open(make_database(settings), work)


@db.command()
@options.config
def upgrade(config: Path | None) -> None:
    """Apply the migrations that are missing."""
    from graphdock.storage import migrations

    steps = with_database(settings_of(config), migrations.upgrade)
    click.echo(
        "\n".join(f"Applied {step.number}: {step.title}" for step in steps) or "The schema is up to date."
    )


@db.command(context_settings={"ignore_unknown_options": True})
@click.argument("revision", default="-1")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@options.config
def downgrade(revision: str, yes: bool, config: Path | None) -> None:
    """Undo migrations. The data in the tables that they made is deleted.

    REVISION is a migration's number, -N for N steps back, or base. Without it, one step is undone.
    """
    from graphdock.storage import migrations

    if revision != "base" and not revision.removeprefix("-").isdecimal():
        raise ConfigError(f"{revision!r} is no revision. `graphdock db history` lists them.")
    settings, target = settings_of(config), 0 if revision == "base" else int(revision)
    done = with_database(settings, migrations.applied)
    keep = max(done[:target], default=0) if target < 0 else target
    if not (doomed := [number for number in done if number > keep]):
        return click.echo("There is nothing to undo.")
    if not yes:
        click.confirm(
            f"Undo migration {', '.join(map(str, doomed))} and delete the data in its tables?", abort=True
        )
    for step in with_database(settings, lambda database: migrations.downgrade(database, keep)):
        click.echo(f"Undid {step.number}: {step.title}")


@db.command()
@options.config
def current(config: Path | None) -> None:
    """Show the newest migration that the database has."""
    from graphdock.storage import migrations

    done = with_database(settings_of(config), migrations.applied)
    missing = [str(step.number) for step in migrations.history() if step.number not in done]
    state = f"behind; `graphdock db upgrade` applies {', '.join(missing)}" if missing else "head"
    click.echo(f"{max(done, default='base')} ({state})")


@db.command()
@click.argument("path", type=options.FILE)
@click.option("--force", is_flag=True, help="Replace that file if it exists.")
@options.config
def backup(path: Path, force: bool, config: Path | None) -> None:
    """Copy the SQLite database, also while it is being served.

    PATH is the file to write.
    """
    from graphdock.storage.backup import back_up

    database = settings_of(config).database
    if database.url:
        raise ConfigError(
            f"The database is PostgreSQL. Back it up with `pg_dump --schema={database.schema}`."
        )
    back_up(database.sqlite_path, path, replace=force)
    click.echo(f"Copied {database.sqlite_path} to {path} ({path.stat().st_size / 1e6:.1f} MB).")


@db.command()
@click.option("--verbose", "-v", is_flag=True, help="Show each one's SQL.")
def history(verbose: bool) -> None:
    """List this release's migrations, newest first."""
    from graphdock.storage import migrations

    for step in reversed(migrations.history()):
        click.echo(f"{step.number}: {step.title}" + (f"\n\n{step.up}" if verbose else ""))
