"""Semantic search, on both databases."""

import asyncio

import asyncpg
import numpy as np
import pytest
from langchain_core.embeddings import Embeddings
from langgraph.store.base import PutOp
from structlog.testing import capture_logs

from graphdock.config.store import StoreIndex
from graphdock.errors import ConfigError, DatabaseUnavailable, Unavailable
from graphdock.project.embeddings import Embedder
from graphdock.storage.store.index import SemanticIndex
from tests.support import eventually, query

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def needs_pgvector(request, database):
    if database.kind == "postgres":
        request.getfixturevalue("pgvector")


class Words(Embeddings):
    """One dimension for each word. It fails on `poison`."""

    def __init__(self, words=("cat", "dog", "fish", "bird")):
        self.words, self.calls = words, []

    def embed_documents(self, texts):
        self.calls.append(texts)
        if any("poison" in text for text in texts):
            raise RuntimeError("key sk-123 is over its quota")
        return [[text.count(word) for word in self.words] for text in texts]

    def embed_query(self, text):
        return self.embed_documents([text])[0]


class Table(Words):
    """A text is the number of its vector."""

    def __init__(self, vectors):
        self.vectors = vectors

    def embed_documents(self, texts):
        return self.vectors[[int(text) for text in texts]]


async def ranking(store, text, *prefix, **options):
    return [(item.key, round(item.score, 2)) for item in await store.asearch(prefix, query=text, **options)]


async def vector_count(db):
    return await db.read(lambda connection: connection.value("SELECT count(*) FROM gd.store_vectors"))


async def reindex(store, everything=False):
    total = await store.index.begin_reindex(everything=everything)
    assert sum([count async for count in store.index.reindex()]) == total
    await store.index.finish_reindex()
    return total


async def test_an_item_scores_as_its_best_text_and_appears_once(open_store):
    store = await open_store(Words(), fields=["text", "notes[*]"])
    await store.aput(("n",), "many", {"text": "fish", "notes": ["cat", "cat cat", "cat cat cat"]})
    await store.aput(("n",), "half", {"text": "cat dog", "other": "cat"})
    await store.aput(("n",), "own", {"text": "cat", "other": "cat dog dog"}, index=["other"])
    await store.aput(("n",), "zero", {"text": "no known word"})
    await store.aput(("n",), "unindexed", {"text": "cat"}, index=False)
    await store.aput(("n",), "blank", {"text": " "})
    assert await ranking(store, "cat") == [("many", 1), ("half", 0.71), ("own", 0.45), ("zero", 0)]
    assert await ranking(store, "cat", limit=1, offset=1) == [("half", 0.71)]
    assert await ranking(store, "cat", "elsewhere") == []


async def test_vectors_follow_their_item(open_store, db, advance):
    store = await open_store(Words())
    for key in ("changed", "deleted", "hidden", "expired"):
        await store.aput(("n",), key, {"text": "cat"}, ttl=1 if key == "expired" else None)
    await store.aput(("n",), "changed", {"text": "dog"})
    await store.adelete(("n",), "deleted")
    await store.aput(("n",), "hidden", {"text": "cat"}, index=False)
    advance(2)
    assert await ranking(store, "cat") == [("changed", 0)]
    await store.delete_expired(10)
    assert await vector_count(db) == 1


@pytest.mark.parametrize("dims", [24, 2048])
async def test_wide_and_narrow_searches_agree_with_a_plain_calculation(open_store, monkeypatch, dims):
    monkeypatch.setattr("graphdock.storage.store.vectors_postgres._EXACT_NUMBERS", 50 * dims)
    monkeypatch.setattr("graphdock.storage.store.vectors_sqlite._FEW_NUMBERS", 20 * dims)
    monkeypatch.setattr("graphdock.storage.store.vectors_sqlite._LOAD_PAGE", 50)
    chance = np.random.default_rng(1)
    vectors = chance.normal(size=(301, 8)) @ chance.normal(size=(8, dims))
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    store, live = await open_store(Table(vectors), dims=dims), set()

    async def change(put, deleted=()):
        values = [(n, {"text": str(n), "by": n % 50, "odd": [n % 2]}) for n in put] + [
            (n, None) for n in deleted
        ]
        await store.abatch([PutOp(("all", str(n % 6), str(n % 30)), str(n), value) for n, value in values])
        live.update(put)
        live.difference_update(deleted)

    async def check(prefix, wanted, **options):
        best = sorted(filter(wanted, live), key=lambda n: -units[n] @ units[300])[:10]
        found = await store.asearch(prefix, query="300", **options)
        assert [int(item.key) for item in found] == best
        assert [item.score for item in found] == pytest.approx(list(units[best] @ units[300]), abs=1e-5)

    for put, deleted in ((range(120), ()), (range(100, 300), range(0, 100, 2))):
        await change(put, deleted)
        await check((), lambda n: True)
        await check(("all", "1"), lambda n: n % 6 == 1)
        await check(("all", "1", "7"), lambda n: n % 30 == 7)
        await check((), lambda n: n % 50 == 3, filter={"by": 3})
        await check((), lambda n: n % 2, filter={"odd": [1]})


async def test_a_failing_model_fails_only_its_own_write_and_stores_nothing_of_it(open_store, db):
    store = await open_store(Words())
    await store.aput(("n",), "old", {"text": "cat"})
    failed, fine = await asyncio.gather(
        store.abatch([PutOp(("n",), "old", {"text": "poison"}), PutOp(("n",), "new", {"text": "dog"})]),
        store.aput(("n",), "fine", {"text": "dog"}),
        return_exceptions=True,
    )
    assert isinstance(failed, Unavailable) and not isinstance(failed, DatabaseUnavailable) and fine is None
    assert "RuntimeError" in str(failed) and "sk-123" not in str(failed)
    assert await ranking(store, "cat") == [("old", 1), ("fine", 0)]
    assert (len(await store.asearch(())), await vector_count(db)) == (2, 2)


async def test_vectors_of_the_wrong_shape_are_refused(open_store):
    for vectors, fault in ((np.ones((1, 3)), "3 dimensions"), (np.full((1, 4), np.nan), "not finite")):
        store = await open_store(Table(vectors))
        with pytest.raises(Unavailable, match=fault):
            await store.aput(("n",), "k", {"text": "0"})
    assert await store.asearch(()) == []


async def test_puts_that_wait_together_share_calls_of_the_model(open_store):
    store = await open_store(model := Words())
    await asyncio.gather(*(store.aput(("n",), str(n), {"text": "cat " * n + "dog"}) for n in range(100)))
    assert sorted(map(len, model.calls)) == [4, 96]
    assert [key for key, _ in await ranking(store, "dog", limit=3)] == ["0", "1", "2"]


async def test_another_model_stops_the_start_until_the_items_are_embedded_again(open_store):
    old = await open_store(Words())
    await old.aput(("n",), "default", {"text": "ant"})
    await old.aput(("n",), "own", {"other": "ant bee"}, index=["other"])
    await old.aput(("n",), "never", {"text": "ant"}, index=False)
    for change in ({"name": "insects"}, {"dims": 2}):
        with pytest.raises(ConfigError, match="graphdock store reindex"):
            await open_store(Words(), **change)

    insects = {"model": Words(("ant", "bee")), "name": "insects", "dims": 2}
    assert await reindex(await open_store(**insects, start=False)) == 3
    with capture_logs() as logs:
        assert await ranking(await open_store(**insects), "ant") == [("default", 1), ("own", 0.71)]
    assert logs == []
    for stale_call in (old.aput(("n",), "late", {"text": "cat"}), old.asearch((), query="cat")):
        with pytest.raises(Unavailable, match="another model"):
            await stale_call


async def test_items_written_without_the_index_are_noticed_and_only_they_are_embedded(open_store):
    await (await open_store(Words())).abatch([PutOp(("n",), key, {"text": "cat"}) for key in "ab"])
    await (await open_store()).aput(("n",), "b", {"text": "dog"})
    with capture_logs() as logs:
        store = await open_store(Words())
    assert "graphdock store reindex" in logs[0]["event"]
    assert await ranking(store, "cat") == [("a", 1)]
    assert [await reindex(store), await reindex(store), await reindex(store, everything=True)] == [1, 0, 2]
    assert await ranking(store, "dog") == [("b", 1), ("a", 0)]


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
async def test_puts_go_on_while_the_index_is_built_and_a_stopped_build_is_done_again(open_store, database):
    store = await open_store(Words())
    await store.index.begin_reindex(everything=True)
    builder = (
        "FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' "
        "AND query LIKE '%USING hnsw%'"
    )
    validity = (
        "SELECT indisvalid FROM pg_index WHERE indexrelid = 'graphdock.store_vectors_nearest'::regclass"
    )

    # A build waits for the writers that it finds, so this one keeps it under way.
    writer = await asyncpg.connect(database.url)
    await writer.execute("BEGIN; LOCK graphdock.store_vectors IN ROW EXCLUSIVE MODE")
    building = asyncio.create_task(store.index.finish_reindex())
    await asyncio.to_thread(eventually, lambda: query(database.url, f"SELECT pid {builder}"))
    await store.aput(("n",), "meanwhile", {"text": "cat"})
    query(database.url, f"SELECT pg_cancel_backend(pid) {builder}")
    with pytest.raises(Unavailable, match="Run the command again"):
        await building
    await writer.close()
    assert query(database.url, validity) == [(False,)]

    await reindex(store)
    assert query(database.url, validity) == [(True,)]
    assert await ranking(store, "cat") == [("meanwhile", 1)]


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
async def test_the_index_is_built_through_a_pooler(connect, database, pgbouncer):
    async with connect(DATABASE_URL=pgbouncer.url(database.url)) as pooled:
        index = SemanticIndex(pooled, StoreIndex(embed="words", dims=4), Embedder(Words(), 4))
        await index.begin_reindex(everything=True)
        await index.finish_reindex()

    assert query(database.url, "SELECT 1 FROM pg_indexes WHERE indexname = 'store_vectors_nearest'")


async def test_without_an_index_a_graphs_query_gets_the_newest_items(store):
    await store.aput(("n",), "k", {})
    with capture_logs() as logs:
        assert [(item.key, item.score) for item in await store.asearch(("n",), query="cat")] == [("k", None)]
    assert "store.index" in logs[0]["event"]
