"""`graphdock store`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from graphdock.cli import direct, options
from graphdock.errors import ConfigError

if TYPE_CHECKING:
    from graphdock.storage.database import Database
    from graphdock.storage.store.index import SemanticIndex


@click.group()
def store() -> None:
    """Look after the store."""


@store.command()
@options.config
@options.env_file
@click.option(
    "--all", "everything", is_flag=True, help="Embed every item, as after a change inside your own function."
)
def reindex(config: Path | None, env_file: Path | None, everything: bool) -> None:
    """Embed the items that are not indexed as store.index says. If it is stopped, run it again to go on."""
    from graphdock.project.aliases import install_aliases
    from graphdock.project.modules import prepare_imports
    from graphdock.storage.setup import make_database
    from graphdock.storage.store.index import make_index

    settings = direct.start("db", config, env_file)
    prepare_imports(settings)
    install_aliases()
    database = make_database(settings)
    index = make_index(database, settings)
    if index is None:
        raise ConfigError("The config file has no store.index, so there is nothing to embed with.")
    migrate = settings.database.migrate_on_startup
    count = direct.while_open(
        database, partial(_reindex, index=index, everything=everything, migrate=migrate)
    )
    click.echo(f"Indexed {count:,} item{'s' * (count != 1)}. The store's index is up to date.")


async def _reindex(database: "Database", index: "SemanticIndex", everything: bool, migrate: bool) -> int:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from graphdock.storage.setup import prepare

    await prepare(database, migrate=migrate)
    total, done = await index.begin_reindex(everything=everything), 0
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as bar:
        embedding = bar.add_task("Embedding", total=total)
        async for count in index.reindex():
            done += count
            bar.update(embedding, completed=done)
        building = bar.add_task("Building the index", total=None)
        await index.finish_reindex()
        bar.remove_task(building)
    return done
