from contextlib import asynccontextmanager

import pytest

from graphdock.config.load import load_settings
from graphdock.config.store import StoreIndex, StoreTtl
from graphdock.project.embeddings import Embedder
from graphdock.storage.setup import make_database, prepare
from graphdock.storage.store.index import SemanticIndex
from graphdock.storage.store.store import DatabaseStore


@pytest.fixture
def connect(database, tmp_path):
    """`async with connect() as db:` gives the test's database, open and migrated."""

    @asynccontextmanager
    async def connect(**environ):
        (tmp_path / "aegra.json").write_text('{"graphs": {"g": "./g.py:graph"}}')
        opened = make_database(load_settings(tmp_path / "aegra.json", environ=database.env | environ))
        await opened.open()
        try:
            await prepare(opened, migrate=True)
            yield opened
        finally:
            await opened.close()

    return connect


@pytest.fixture
async def db(connect):
    async with connect() as opened:
        yield opened


@pytest.fixture
def open_store(db):
    """Opens a store on the test's database, as a server's start does. `model` is an `Embeddings`."""

    async def open_store(model=None, *, dims=4, name="words", fields=("text",), start=True, **ttl):
        options = StoreIndex(embed=name, dims=dims, fields=list(fields))
        index = model and SemanticIndex(db, options, Embedder(model, dims))
        store = DatabaseStore(db, StoreTtl(**ttl), index)
        if start:
            await store.open()
        return store

    return open_store


@pytest.fixture
async def store(open_store):
    return await open_store()


@pytest.fixture
def advance(monkeypatch):
    """Moves the store's clock forward by some minutes."""
    from graphdock.records import SECOND, now

    ahead = [0]
    for module in ("store", "items"):
        monkeypatch.setattr(f"graphdock.storage.store.{module}.now", lambda: now() + ahead[0])

    def advance(minutes):
        ahead[0] += minutes * 60 * SECOND

    return advance
