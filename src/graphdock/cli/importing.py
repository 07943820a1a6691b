"""`graphdock import`."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from graphdock.cli import direct, options
from graphdock.errors import ConfigError

if TYPE_CHECKING:
    from graphdock.importing.job import Tally


@click.command("import")
@click.argument("source", envvar="IMPORT_SOURCE", required=False)
@options.config
@options.env_file
@click.option("--dry-run", is_flag=True, help="Read and check everything, and write nothing.")
@click.option("--schema", default="public", show_default=True, help="The source's PostgreSQL schema.")
@click.option("--graph", help="For a saver's database: the graph of its threads.")
@click.option("--owner", help="For a saver's database: whose its threads become.")
@click.option(
    "--owner-key", help="For a saver's database: the key of checkpoint metadata that names the owner."
)
@click.option("--unprefix-store", is_flag=True, help="Take Aegra's users/anonymous off store namespaces.")
@click.option(
    "--source-key",
    envvar="IMPORT_SOURCE_KEY",
    help="For an encrypted graphdock database: its key, if not LANGGRAPH_AES_KEY. Or set IMPORT_SOURCE_KEY.",
)
def import_(source: str | None, config: Path | None, env_file: Path | None, **flags: Any) -> None:
    """Copy threads and all else from Aegra, a LangGraph saver or another graphdock database.

    SOURCE is a PostgreSQL URL or a SQLite file. Without it, IMPORT_SOURCE or Idun's db_url is read.
    """
    from graphdock.importing.job import Request, Tally
    from graphdock.importing.run import run_import

    settings = direct.start("import", config, env_file)
    if settings.database.temporary:
        raise ConfigError("The `memory` checkpointer keeps nothing. Set DATABASE_URL, or choose `sqlite`.")
    request = Request(source=_place(source or settings.idun_database), **flags)
    tally = Tally(_Progress())
    try:
        run_import(settings, request, tally)
    except KeyboardInterrupt:
        click.echo("\nStopped. Run the same command again to go on.", err=True)
        raise click.exceptions.Exit(130) from None
    database = settings.database
    target = f"PostgreSQL (schema {database.schema})" if database.url else str(database.sqlite_path)
    _summarise(tally, target, request.dry_run)
    raise click.exceptions.Exit(1 if tally.failures else 0)


def _place(source: str | None) -> str | Path:
    from graphdock.config.database import is_postgres_url, sqlite_file

    if not source:
        raise ConfigError("Name the source: a PostgreSQL URL or a SQLite file.")
    if is_postgres_url(source):
        return source
    path = sqlite_file(source, Path.cwd(), "The source") if "://" in source else Path(source).expanduser()
    return path.resolve()


class _Progress:
    """One line that rewrites itself on a terminal, and otherwise a line every few seconds."""

    def __init__(self) -> None:
        self._shown_at = 0.0

    def __call__(self, kind: str, done: int, total: int) -> None:
        live = sys.stderr.isatty()
        if live or done == total or time.monotonic() - self._shown_at > 5:
            self._shown_at = time.monotonic()
            click.echo(
                "\r" * live + f"{kind}s: {done:,} of {total:,}", err=True, nl=not live or done == total
            )


def _summarise(tally: "Tally", target: str, dry_run: bool) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(
        "", "To import" if dry_run else "Imported", "Already here", "Failed", box=None, pad_edge=False
    )
    for kind, counts in tally.counts.items():
        table.add_row(
            f"{kind.capitalize()}s", *(f"{counts[name]:,}" for name in ("imported", "present", "failed"))
        )
    click.echo(
        f"\nFrom {tally.source} into {target}" + (". A dry run: nothing was written." if dry_run else "")
    )
    Console().print(table)
    for note, count in tally.notes.items():
        if count:
            click.secho(note.format(f"{count:,}"), fg="yellow")
    for failure in tally.failures:
        click.secho(f"Not imported: {failure}", fg="red")
    if more := sum(counts["failed"] for counts in tally.counts.values()) - len(tally.failures):
        click.secho(f"Not imported: {more:,} more", fg="red")
