"""Store items with their times and vectors. The embedding model is never called."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from graphdock import wire
from graphdock.errors import Invalid
from graphdock.importing.job import PAGE, Job, moment
from graphdock.records import now
from graphdock.storage.database import Connection, Row
from graphdock.storage.imports import savers, target
from graphdock.storage.lifetimes import lifetime
from graphdock.storage.snapshot import Snapshot
from graphdock.storage.store import filters, names, vectors
from graphdock.wire import Json

_KIND = "store item"
_ANONYMOUS = "users.anonymous."


@dataclass(slots=True)
class Item:
    address: tuple[str, str]
    created_at: int
    updated_at: int
    ttl: int | None
    expires_at: int | None
    value: Json
    vectors: Sequence[bytes | str] | None
    """Packed floats or JSON text. None if the item has not been indexed."""
    fields: str | None = None


async def langgraph_items(job: Job, source: Snapshot) -> AsyncIterator[list[Item]]:
    async for page in savers.store_items(source, PAGE):
        items = []
        for prefix, key, text, embeddings in page:
            row = wire.loads(text)
            if prefix.startswith(_ANONYMOUS) and job.request.unprefix_store:
                prefix = prefix.removeprefix(_ANONYMOUS)
            elif prefix.startswith(_ANONYMOUS) and not job.settings.auth.enabled:
                job.tally.notes[
                    'Store items under ["users", "anonymous"]: {}. Aegra added that prefix to clients\' '
                    "namespaces, and without auth graphdock does not. If your clients leave it out, import "
                    "with --unprefix-store."
                ] += 1
            try:
                address = names.writable_address(tuple(prefix.split(".")), key)
                ttl = lifetime(row["ttl_minutes"]) if row.get("ttl_minutes") else None
            except Invalid as error:
                job.tally.fail(_KIND, f"{prefix}/{key}", error)
                continue
            times = (moment(row["created_at"]), moment(row["updated_at"]))
            expiry = moment(row["expires_at"]) if row.get("expires_at") else None
            items.append(Item(address, *times, ttl, expiry, row["value"], embeddings))
        yield items


async def copy_store(job: Job, source: Snapshot, pages: AsyncIterator[list[Item]]) -> None:
    total = await savers.count_store_items(source)
    async for page in pages:
        live = [item for item in page if item.expires_at is None or item.expires_at > now()]
        job.tally.notes["Store items left out because their time to live was up: {}."] += len(page) - len(
            live
        )
        embedded = {item.address: each for item in live if (each := _unit_vectors(job, item)) is not None}
        rows = [_row(job, item, item.address in embedded) for item in live]
        if job.request.dry_run:
            stored = await job.newer_rows(target.STORE, rows)
        else:
            stored = await job.database.write(partial(_put, job=job, rows=rows, embedded=embedded), bulk=True)
        job.tally.counts[_KIND].update(imported=len(stored), present=len(rows) - len(stored))
        if job.store.index and (unindexed := sum(tuple(row[:2]) not in embedded for row in stored)):
            job.tally.notes[
                "Store items with no vectors that fit store.index: {}. Run `graphdock store reindex`."
            ] += unindexed
            if not job.request.dry_run:
                await vectors.note_unindexed_use(job.database)
        elif copied := sum(len(embedded.get((row[0], row[1]), ())) for row in stored):
            job.tally.counts["vector"]["imported"] += copied
        job.tally.progress(_KIND, total)


def _unit_vectors(job: Job, item: Item) -> list[Any] | None:
    options = job.settings.store.index
    if options is None or item.vectors is None:
        job.tally.notes["Vectors left out because the config has no store.index: {}."] += len(
            item.vectors or ()
        )
        return None
    import numpy as np

    found = [
        np.frombuffer(stored, "<f4") if isinstance(stored, bytes) else np.array(wire.loads(stored), "<f4")
        for stored in item.vectors
    ]
    if any(len(vector) != options.dims for vector in found):
        return None
    return [vector / (np.linalg.norm(vector) or 1) for vector in found]


def _row(job: Job, item: Item, indexed: bool) -> Row:
    blobs, index = job.database.blobs, job.store.index
    return (
        *item.address,
        item.created_at,
        item.updated_at,
        item.ttl,
        item.expires_at,
        item.fields,
        index.mark if index and indexed else 0,
        None if blobs.cipher else filters.scalars(item.value),
        blobs.seal_json(item.value),
    )


async def _put(
    connection: Connection, job: Job, rows: Sequence[Row], embedded: dict[tuple[str, str], list[Any]]
) -> list[Row]:
    stored = await target.put_if_newer(connection, target.STORE, rows)
    addresses = [(row[0], row[1]) for row in stored]
    if job.store.index:
        await job.store.index.replace(
            connection, {address: embedded.get(address, []) for address in addresses}
        )
    return stored
