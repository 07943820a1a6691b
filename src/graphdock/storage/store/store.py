"""LangGraph's store interface over the database. Graphs and the HTTP API share one instance.

The reads of a batch see the store as it was before the batch's writes. Those are embedded first, outside any
transaction, and then stored all or none.
"""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import structlog
from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)

from graphdock import wire
from graphdock.auth.namespaces import Namespace
from graphdock.config.settings import Settings
from graphdock.config.store import StoreTtl
from graphdock.errors import Invalid
from graphdock.records import now, to_datetime
from graphdock.storage.batcher import Batcher
from graphdock.storage.database import Connection, Database, Row
from graphdock.storage.lifetimes import lifetime
from graphdock.storage.store import filters, items, names, vectors
from graphdock.storage.store.index import Hit, SemanticIndex, make_index
from graphdock.storage.store.items import Address, Selection, Stored
from graphdock.storage.store.vectors import Vector

log = structlog.get_logger(__name__)

_SCAN_PAGE = 500


class _Change(NamedTuple):
    address: Address
    row: Row | None
    """None deletes."""
    vectors: Sequence[Vector] = ()


def make_store(database: Database, settings: Settings) -> "DatabaseStore":
    """Not yet open. This imports the project's embedding code, so call it where graphs are loaded."""
    return DatabaseStore(database, settings.store.ttl, make_index(database, settings))


class DatabaseStore(BaseStore):
    supports_ttl = True

    def __init__(self, database: Database, ttl: StoreTtl, index: SemanticIndex | None = None) -> None:
        self.ttl_config = {"default_ttl": ttl.default_ttl, "refresh_on_read": ttl.refresh_on_read}
        self.index = index
        self._database = database
        self._changes: Batcher[Sequence[_Change], None] = Batcher(database, self._apply)
        self._refreshes: Batcher[Sequence[Address], None] = Batcher(database, items.refresh)
        self._gets: Batcher[Address, Stored | None] = Batcher(
            database, items.get_many_from_postgres, only_reads=True
        )
        self._has_vectors = index is not None
        self._warned_of_query = False

    async def open(self) -> None:
        """Check `store.index` against what is stored. The database's schema must be up to date."""
        if self.index:
            await self.index.open()
        else:
            self._has_vectors = await vectors.note_unindexed_use(self._database)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return self._database.from_thread(self._batch(list(ops)))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await self._database.on_loop(self._batch(list(ops)))

    async def delete_expired(self, limit: int) -> int:
        async def work(connection: Connection) -> int:
            addresses = await items.delete_expired(connection, limit)
            if self._has_vectors:
                await vectors.delete(connection, addresses)
            return len(addresses)

        return await self._database.write(work)

    async def _batch(self, ops: list[Op]) -> list[Result]:
        results: list[Result] = []
        puts = []
        for op in ops:
            if isinstance(op, PutOp):
                puts.append(op)
                results.append(None)
            elif isinstance(op, GetOp):
                results.append(await self._get(op))
            elif isinstance(op, SearchOp):
                results.append(await self._search(op))
            else:
                results.append(await self._list_namespaces(op))
        if puts:
            await self._put(puts)
        return results

    async def _get(self, op: GetOp) -> Item | None:
        address = names.address(op.namespace, op.key)
        if self._database.dialect == "postgres":  # where a round trip costs more than the lookup
            stored = await self._gets.submit(address)
        else:
            stored = await self._database.read(lambda connection: items.get(connection, address))
        if stored is None:
            return None
        if op.refresh_ttl and stored.ttl:
            await self._refreshes.submit([address])
        return Item(**_fields(stored, self._database.blobs.open_json(stored.value)))

    async def _search(self, op: SearchOp) -> list[SearchItem]:
        _check_page(op.limit, op.offset)
        selection = Selection(
            names.encode(op.namespace_prefix, "namespace_prefix"), filters.ValueFilter(op.filter)
        )
        if op.query and self.index:
            hits = (await self.index.search(op.query, selection, op.offset + op.limit))[op.offset :]
        else:
            if op.query and not self._warned_of_query:
                # Memory tools always pass a query, and LangGraph's own stores answer them like this.
                self._warned_of_query = True
                log.warning(
                    "A graph searched the store by `query`. Without store.index it gets the newest items"
                )
            hits = await self._newest(selection, op.limit, op.offset)
        if op.refresh_ttl and (mortal := [hit.stored[:2] for hit in hits if hit.stored.ttl]):
            await self._refreshes.submit(mortal)
        return [SearchItem(**_fields(hit.stored, hit.value), score=hit.score) for hit in hits]

    async def _newest(self, selection: Selection, limit: int, offset: int) -> list[Hit]:
        async def page(size: int, skip: int = 0, below: Stored | None = None) -> list[Hit]:
            found = await self._database.read(lambda c: items.newest(c, selection, size, skip, below))
            return [Hit(stored, self._database.blobs.open_json(stored.value)) for stored in found]

        if not selection.filter:
            return await page(limit, offset)
        hits: list[Hit] = []
        size, below = min(offset + limit, _SCAN_PAGE), None
        while len(hits) < offset + limit:
            found = await page(size, below=below)
            hits += (hit for hit in found if selection.filter.passes(hit.value))
            if len(found) < size:
                break
            size, below = _SCAN_PAGE, found[-1].stored
            await asyncio.sleep(0)  # a quick read of SQLite does not yield
        return hits[offset : offset + limit]

    async def _list_namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        _check_page(op.limit, op.offset)
        if op.max_depth is not None and op.max_depth < 1:
            raise Invalid("max_depth: it must be at least 1.")
        prefix, patterns = "", []
        for kind, path in op.match_conditions or ():
            names.encode(path, kind)
            direction = 1 if kind == "prefix" else -1
            patterns.append((direction, tuple(path)[::direction]))
            if kind == "prefix":
                prefix = max(prefix, names.encode(takewhile("*".__ne__, path)), key=len)

        async def page(start: str) -> list[str]:
            return await self._database.read(lambda connection: items.namespaces(connection, prefix, start))

        found: dict[Namespace, None] = {}
        start = prefix
        while len(found) < op.offset + op.limit:
            stored = await page(start)
            for namespace in map(names.decode, stored):
                if all(names.starts_with(namespace[::direction], path) for direction, path in patterns):
                    found[namespace[: op.max_depth]] = None
            if len(stored) < items.NAMESPACE_PAGE:
                break
            shown = names.decode(stored[-1])[: op.max_depth]
            nothing_new_below = len(shown) == op.max_depth and shown in found
            start = names.after(names.encode(shown)) if nothing_new_below else stored[-1]
            await asyncio.sleep(0)
        return list(found)[op.offset : op.offset + op.limit]

    async def _put(self, ops: list[PutOp]) -> None:
        prepared = [self._prepare(op) for op in ops]
        changes = [change for change, _ in prepared]
        if self.index:
            embedded = await self.index.embed([texts for _, texts in prepared])
            changes = [change._replace(vectors=each) for change, each in zip(changes, embedded, strict=True)]
        await self._changes.submit(changes)

    def _prepare(self, op: PutOp) -> tuple[_Change, list[str]]:
        """The change without its vectors, and the texts to embed."""
        if op.value is None:
            return _Change(names.address(op.namespace, op.key), None), []
        address = names.writable_address(op.namespace, op.key)
        data = wire.dumps(op.value)
        if not isinstance(value := wire.loads(data), dict):
            raise Invalid(f"value: it must be an object, not a {type(op.value).__name__}.")
        paths = _own_paths(op.index)
        blobs = self._database.blobs
        row = (
            *address,
            now(),
            None if op.ttl is None else lifetime(op.ttl),
            None if paths is None else wire.dumps(paths).decode(),
            self.index.mark if self.index else 0,
            None if blobs.cipher else filters.scalars(value),
            blobs.seal(data),
        )
        return _Change(address, row), self.index.texts(value, paths) if self.index else []

    async def _apply(self, connection: Connection, batch: Sequence[Sequence[_Change]]) -> list[None]:
        # The last change of an item stands. One order for all writers makes deadlocks rare.
        last = {change.address: change for changes in batch for change in changes}
        changes = [last[address] for address in sorted(last)]
        # An item that is deleted and then put is a new one, with its own `created_at`.
        deleted = {change.address for each in batch for change in each if not change.row}
        await items.delete(connection, sorted(deleted))
        await items.put(connection, [change.row for change in changes if change.row])
        if self.index:
            await self.index.replace(connection, {change.address: change.vectors for change in changes})
        elif self._has_vectors:
            await vectors.delete(connection, list(last))
        return [None] * len(batch)


def _own_paths(index: object) -> list[str] | None:
    if index is None or index is True:
        return None
    if index is False:
        return []
    if not isinstance(index, list | tuple) or not all(isinstance(path, str) for path in index):
        raise Invalid("index: it must be false, or a list of paths.")
    return list(index)


def _check_page(limit: int, offset: int) -> None:
    if limit < 0 or offset < 0 or limit + offset >= 2**63:
        raise Invalid("limit and offset: they cannot be negative, or reach 2**63.")


def _fields(stored: Stored, value: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "namespace": names.decode(stored.namespace),
        "key": stored.key,
        "value": value,
        "created_at": to_datetime(stored.created_at),
        "updated_at": to_datetime(stored.updated_at),
    }
