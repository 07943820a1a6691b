"""The store as a graph uses it, on both databases."""

import asyncio
import random

import pytest
from langgraph.store.base import GetOp, PutOp
from langgraph.store.memory import InMemoryStore

from graphdock.config.store import StoreTtl
from graphdock.errors import Invalid
from graphdock.storage.store.store import DatabaseStore

pytestmark = pytest.mark.anyio


async def keys(store, *prefix, **options):
    return sorted(item.key for item in await store.asearch(prefix, **{"limit": 1000} | options))


async def test_a_value_with_nul_and_odd_text_round_trips_and_can_be_filtered(store):
    value = {"a\0b": "x\0y", "nested": {"é": "🙂\u2028"}, "long": "z" * 5000, 'it\'s "q"': 1}
    await store.aput(("a b", "%_"), "k/1?'", value)
    await store.aput(("a b", "%_"), "other", {"a\0b": "x", 'it\'s "q"': 2})
    assert (await store.aget(("a b", "%_"), "k/1?'")).value == value
    for name, wanted in value.items():
        assert await keys(store, filter={name: wanted}) == ["k/1?'"]
    assert await keys(store, filter={'it\'s "q"': {"$gt": 1}}) == ["other"]


async def test_a_put_replaces_the_value_and_keeps_the_time_of_creation(store):
    await store.aput(("n",), "k", {"a": 1})
    first = await store.aget(("n",), "k")
    await store.aput(("n",), "k", {"b": 2})
    second = await store.aget(("n",), "k")
    assert (second.value, second.created_at) == ({"b": 2}, first.created_at)
    assert second.updated_at > first.updated_at
    assert await keys(store, filter={"a": 1}) == []


async def test_a_prefix_matches_whole_labels_literally(store):
    spaces = [("a",), ("a", "b"), ("ab",), ("a_c",), ("axc",), ("a-",), ("a/",), ("A",), ("a%",)]
    await store.abatch([PutOp(space, "+".join(space), {}) for space in spaces])
    assert await keys(store, "a") == ["a", "a+b"]
    assert await keys(store, "a_c") == ["a_c"]
    assert await keys(store, "a%") == ["a%"]
    assert len(await keys(store)) == len(spaces)


async def test_a_batch_with_a_bad_item_is_refused_whole(store):
    faults = {
        "namespace": [
            PutOp(space, "k", {}) for space in ((), ("",), ("a.b",), ("a\0",), (1,), ("langgraph",))
        ],
        "key": [PutOp(("n",), "a\0", {}), PutOp(("n",), "\ud800", {}), PutOp(("n",), "k" * 3000, {})],
        "value": [PutOp(("n",), "k", "text")],
        "index": [PutOp(("n",), "k", {}, index="text")],
        "ttl": [PutOp(("n",), "k", {}, ttl=ttl) for ttl in (0, -1, float("nan"), 1e30, "5")],
    }
    for field, ops in faults.items():
        for op in ops:
            with pytest.raises(Invalid, match=field):
                await store.abatch([PutOp(("fine",), "k", {}), op])
    assert await keys(store) == []


async def test_a_batch_reads_before_it_writes_and_its_last_write_stands(store):
    ops = [PutOp(("n",), "k", {"n": 1}), PutOp(("n",), "k", None), PutOp(("n",), "k", {"n": 2})]
    assert await store.abatch([*ops, GetOp(("n",), "k")]) == [None] * 4
    assert (await store.aget(("n",), "k")).value == {"n": 2}


VALUES = {
    "nine": {"n": 9, "on": True, "day": "2030-01-09", "tags": ["a"], "deep": {"x": 1, "y": {"z": "q"}}},
    "ten": {"n": 10.0, "on": 1, "day": "2030-01-10", "tags": ["a", "b"], "deep": {"x": 2}, "deep.x": 1},
    "text": {"n": "10", "on": None, "deep": "flat"},
    "huge": {"n": 2**62},
}
FILTERS = [
    ({"n": 10}, "ten"),
    ({"n": "10"}, "text"),
    ({"n": 2**62}, "huge"),
    ({"n": {"$gt": 9}}, "huge ten"),
    ({"n": {"$gte": 9, "$lt": 10}}, "nine"),
    ({"n": {"$lte": 9.5}}, "nine"),
    ({"n": {"$ne": 9}}, "huge ten text"),
    ({"on": True}, "nine"),
    ({"on": 1}, "ten"),
    ({"on": None}, "huge text"),
    ({"day": {"$gt": "2030-01-09"}}, "ten"),
    ({"tags": ["a"]}, "nine"),
    ({"deep": {"x": 1}}, "nine"),
    ({"deep.x": 1}, "ten"),
    ({"deep": {"x": {"$gt": 1}}}, "ten"),
    ({"deep": {"y": {"z": "q"}}, "n": 9}, "nine"),
    ({"deep": {"$eq": {"x": 2}}}, "ten"),
    ({"deep": {}}, "nine ten"),
]


@pytest.mark.parametrize("environ", [{}, {"LANGGRAPH_AES_KEY": "k" * 32}], ids=["clear", "encrypted"])
async def test_filters_are_typed_and_reach_into_objects(connect, environ):
    async with connect(**environ) as db:
        store = DatabaseStore(db, StoreTtl())
        await store.abatch([PutOp(("n",), key, value) for key, value in VALUES.items()])
        assert [(f, " ".join(await keys(store, filter=f))) for f, _ in FILTERS] == FILTERS
        rows = await db.read(lambda connection: connection.rows("SELECT scalars, value FROM gd.store"))
        assert ("2030-01-09" in repr([tuple(row) for row in rows])) == (not environ)


async def test_a_range_includes_its_own_ends_to_the_last_digit(store):
    chance = random.Random(1)
    numbers = [chance.uniform(-1, 1) * 10 ** chance.randint(-30, 12) for _ in range(60)] + [0]
    await store.abatch([PutOp(("n",), repr(number), {"n": number}) for number in numbers])
    for number in numbers:
        assert await keys(store, filter={"n": {"$gte": number, "$lte": number}}) == [repr(number)]


async def test_a_bad_filter_is_refused_by_name(store):
    for bad in ({"n": {"$near": 1}}, {"n": {"$gt": [1]}}, {"n": {"$gt": 1, "x": 2}}, {"$or": []}):
        with pytest.raises(Invalid, match="filter"):
            await store.asearch((), filter=bad)


async def test_pages_come_newest_first_and_filters_apply_before_paging(store):
    await store.abatch([PutOp(("n", str(n % 2)), f"{n:04}", {"tags": [n % 400]}) for n in range(1500)])
    await store.aput(("n", "0"), "0000", {"tags": [0]})
    for prefix in (("n",), ("n", "0")):  # many items, and few
        page = await store.asearch(prefix, filter={"tags": [0]}, limit=2, offset=2)
        assert [item.key for item in page] == ["0800", "0400"]
        assert (await store.asearch(prefix, limit=1))[0].key == "0000"
    assert [item.key for item in await store.asearch(("n",), limit=2, offset=1)] == ["1499", "1498"]


async def test_namespaces_are_listed_as_langgraphs_own_store_lists_them(store):
    chance, model = random.Random(1), InMemoryStore()
    spaces = {tuple(chance.choices("abcdefg", k=chance.randint(1, 5))) for _ in range(2500)}
    for each in (store, model):
        await each.abatch([PutOp(space, "k", {}) for space in spaces])
    for _ in range(40):
        options = {
            "prefix": tuple(chance.choices("ab*", k=chance.randint(0, 2))),
            "suffix": tuple(chance.choices("ab*", k=chance.randint(0, 2))),
            "max_depth": chance.choice([None, 1, 2, 3]),
            "limit": chance.choice([3, 2000]),
            "offset": chance.choice([0, 2]),
        }
        assert await store.alist_namespaces(**options) == model.list_namespaces(**options), options


async def test_threads_and_other_loops_can_call_but_the_servers_loop_cannot_block(store):
    await asyncio.to_thread(store.put, ("n",), "sync", {})
    await asyncio.to_thread(asyncio.run, store.aput(("n",), "foreign", {}))
    assert await keys(store) == ["foreign", "sync"]
    with pytest.raises(asyncio.InvalidStateError, match="store.aget"):
        store.get(("n",), "sync")


async def test_puts_that_wait_together_share_a_transaction(store, db, monkeypatch):
    transactions, write = [], db.write
    monkeypatch.setattr(db, "write", lambda work, **how: transactions.append(work) or write(work, **how))
    await asyncio.gather(*(store.aput(("n",), str(n), {}) for n in range(50)))
    assert (len(transactions), len(await keys(store))) == (1, 50)


async def test_gets_that_wait_together_each_get_their_own_item(store):
    await store.abatch([PutOp((space,), key, {"at": space + key}) for space, key in ("ax", "by")])
    wanted = ("by", "ay", "ax", "bx", "by")
    found = await asyncio.gather(*(store.aget((space,), key) for space, key in wanted))
    assert [item and item.value["at"] for item in found] == ["by", None, "ax", None, "by"]


async def test_an_expired_item_is_gone_before_any_sweep_and_a_sweep_deletes_it(open_store, advance):
    store = await open_store(default_ttl=10)
    await store.aput(("short",), "default", {})
    await store.aput(("long",), "own", {}, ttl=60)
    await store.aput(("long",), "never", {}, ttl=None)
    advance(11)
    assert await store.aget(("short",), "default") is None
    assert await keys(store, refresh_ttl=False) == ["never", "own"]
    assert await store.alist_namespaces() == [("long",)]
    advance(50)
    assert [await store.delete_expired(1) for _ in range(3)] == [1, 1, 0]
    assert await keys(store) == ["never"]


@pytest.mark.parametrize("by_default", [True, False])
async def test_reading_restarts_an_items_time_unless_told_not_to(open_store, advance, by_default):
    store = await open_store(default_ttl=10, refresh_on_read=by_default)
    for key in ("got", "searched", "opposite", "unread"):
        await store.aput((key,), key, {})
    advance(8)
    await store.aget(("got",), "got")
    await store.asearch(("searched",))
    await store.aget(("opposite",), "opposite", refresh_ttl=not by_default)
    advance(8)
    assert await keys(store) == (["got", "searched"] if by_default else ["opposite"])
