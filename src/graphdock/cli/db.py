"""`graphdock db`: the database's schema, and backups."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from graphdock.cli import direct, options
from graphdock.errors import ConfigError

if TYPE_CHECKING:
    from graphdock.config.settings import Settings
    from graphdock.storage.database import Database

T = TypeVar("T")

app = typer.Typer(
    help="Manage the database's schema, and back it up.", no_args_is_help=True, rich_markup_mode=None
)


@app.callback()
def _remember(
    context: typer.Context, config: options.Config = None, env_file: options.EnvFile = None
) -> None:
    context.obj = (config, env_file)


def settings_of(context: typer.Context, config: Path | None) -> "Settings":
    return direct.start("db", config or context.obj[0], env_file=context.obj[1])


def with_database(settings: "Settings", work: Callable[["Database"], Awaitable[T]]) -> T:
    from graphdock.storage.setup import make_database

    return direct.while_open(make_database(settings), work)


@app.command()
def upgrade(context: typer.Context, config: options.Config = None) -> None:
    """Apply the migrations that are missing."""
    from graphdock.storage import migrations

    steps = with_database(settings_of(context, config), migrations.upgrade)
    typer.echo(
        "\n".join(f"Applied {step.number}: {step.title}" for step in steps) or "The schema is up to date."
    )


@app.command(context_settings={"ignore_unknown_options": True})
def downgrade(
    context: typer.Context,
    revision: Annotated[
        str, typer.Argument(help="A migration's number, -N for N steps back, or base.")
    ] = "-1",
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    config: options.Config = None,
) -> None:
    """Undo migrations. The data in the tables that they made is deleted."""
    from graphdock.storage import migrations

    if revision != "base" and not revision.removeprefix("-").isdecimal():
        raise ConfigError(f"{revision!r} is no revision. `graphdock db history` lists them.")
    settings, target = settings_of(context, config), 0 if revision == "base" else int(revision)
    done = with_database(settings, migrations.applied)
    keep = max(done[:target], default=0) if target < 0 else target
    if not (doomed := [number for number in done if number > keep]):
        return typer.echo("There is nothing to undo.")
    if not yes:
        typer.confirm(
            f"Undo migration {', '.join(map(str, doomed))} and delete the data in its tables?", abort=True
        )
    for step in with_database(settings, lambda database: migrations.downgrade(database, keep)):
        typer.echo(f"Undid {step.number}: {step.title}")


@app.command()
def current(context: typer.Context, config: options.Config = None) -> None:
    """Show the newest migration that the database has."""
    from graphdock.storage import migrations

    done = with_database(settings_of(context, config), migrations.applied)
    missing = [str(step.number) for step in migrations.history() if step.number not in done]
    state = f"behind; `graphdock db upgrade` applies {', '.join(missing)}" if missing else "head"
    typer.echo(f"{max(done, default='base')} ({state})")


@app.command()
def backup(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(dir_okay=False, help="The file to write.")],
    force: Annotated[bool, typer.Option("--force", help="Replace that file if it exists.")] = False,
    config: options.Config = None,
) -> None:
    """Copy the SQLite database, also while it is being served."""
    from graphdock.storage.backup import back_up

    database = settings_of(context, config).database
    if database.url:
        raise ConfigError(
            f"The database is PostgreSQL. Back it up with `pg_dump --schema={database.schema}`."
        )
    back_up(database.sqlite_path, path, replace=force)
    typer.echo(f"Copied {database.sqlite_path} to {path} ({path.stat().st_size / 1e6:.1f} MB).")


@app.command()
def history(
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Show each one's SQL.")] = False,
) -> None:
    """List this release's migrations, newest first."""
    from graphdock.storage import migrations

    for step in reversed(migrations.history()):
        typer.echo(f"{step.number}: {step.title}" + (f"\n\n{step.up}" if verbose else ""))
