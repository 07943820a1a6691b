"""An import from start to end."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import replace

from graphdock.config.settings import Settings
from graphdock.errors import ConfigError
from graphdock.importing.from_aegra import FromAegra
from graphdock.importing.from_graphdock import FromGraphdock
from graphdock.importing.from_saver import FromSaver
from graphdock.importing.job import Job, Request, Tally
from graphdock.importing.threads import Origin, copy_threads
from graphdock.importing.values import Decoder, old_module_names
from graphdock.project.aliases import install_aliases
from graphdock.project.current import make_current
from graphdock.project.graphs import load_graphs
from graphdock.storage import migrations
from graphdock.storage.imports import aegra, own, savers
from graphdock.storage.serde import make_serde
from graphdock.storage.setup import make_database, prepare
from graphdock.storage.snapshot import Snapshot, open_snapshot
from graphdock.storage.store.store import make_store


def run_import(settings: Settings, request: Request, tally: Tally) -> None:
    """Call it outside an event loop: it imports the project, whose graphs read the threads' state."""
    if not settings.database.url and settings.database.sqlite_path.resolve() == request.source:
        raise ConfigError("The source is this project's own database. Set DATABASE_URL to the new one.")
    install_aliases()
    make_current(settings)
    graphs, database, serde = load_graphs(settings), make_database(settings), make_serde(settings)
    store, decoder = make_store(database, settings), Decoder(serde, old_module_names(settings))
    asyncio.run(_run(Job(request, settings, graphs, database, serde, store, decoder, tally, is_set_up=True)))


async def _run(job: Job) -> None:
    request, database, options = job.request, job.database, job.settings.database
    async with AsyncExitStack() as stack:
        source = await stack.enter_async_context(open_snapshot(request.source, request.schema))
        # A source that cannot be imported is refused before the database is touched.
        await _origin(job, source)
        if request.dry_run and not (options.url or options.sqlite_path.exists()):
            database.loop = asyncio.get_running_loop()
            job = replace(job, is_set_up=False)
        else:
            await database.open()
            stack.push_async_callback(database.close)
            if request.dry_run:
                job = replace(job, is_set_up=not await migrations.missing(database))
            else:
                await prepare(database, migrate=options.migrate_on_startup)
                await job.store.open()
        origin = await _origin(job, source)
        job.tally.source = origin.name
        await copy_threads(job, origin)
        await origin.copy_the_rest()
    if missing := job.decoder.missing_classes():
        job.tally.notes[
            f"Classes that the threads name and the project lacks: {{}} ({', '.join(missing[:10])}). Their "
            "objects are copied as they are, and read as plain data until the classes can be imported."
        ] = len(missing)


async def _origin(job: Job, source: Snapshot) -> Origin:
    request = job.request
    if savers.is_saver(source) and "thread" not in source.tables:
        return FromSaver(job, source)
    if not (aegra.is_aegra(source) or own.is_own(source)):
        where = (
            f"The schema {request.schema!r} (see --schema)"
            if source.dialect == "postgres"
            else request.source
        )
        raise ConfigError(f"{where} does not hold the tables of Aegra, of a LangGraph saver or of graphdock.")
    if request.graph or request.owner or request.owner_key:
        raise ConfigError("This source names each thread's graph and owner. Leave out --graph and --owner.")
    return FromAegra(job, source) if aegra.is_aegra(source) else await FromGraphdock.open(job, source)
