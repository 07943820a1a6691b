"""The key-value store, over HTTP and from inside a graph."""

import httpx
import pytest

from tests.conformance.support import column, fails_with, new_id, pick


@pytest.fixture
def root():
    return new_id()


@pytest.fixture
def stocked(client, root):
    client.store.put_item([root, "fruit"], "apple", {"colour": "red", "price": 1})
    client.store.put_item([root, "fruit"], "lime", {"colour": "green", "price": 2})
    client.store.put_item([root, "veg", "raw"], "kale", {"colour": "green", "price": 3})
    return root


def keys(client, prefix: list, **options) -> list[str]:
    return sorted(column(client.store.search_items(prefix, **options)["items"], "key"))


def test_an_item_round_trips(client, root):
    value = {"text": "é🙂", "nested": {"list": [1, None]}}
    client.store.put_item([root, "a b"], "k/1?", value)
    item = client.store.get_item([root, "a b"], "k/1?")
    assert pick(item, "namespace", "key", "value") == ([root, "a b"], "k/1?", value)
    assert item["created_at"] <= item["updated_at"]


def test_put_replaces_the_whole_value(client, root):
    client.store.put_item([root], "k", {"a": 1})
    client.store.put_item([root], "k", {"b": 2}, index=False, ttl=60)
    assert client.store.get_item([root], "k", refresh_ttl=True)["value"] == {"b": 2}


def test_a_missing_item_is_null(client, root):
    assert client.store.get_item([root], "absent") is None


def test_delete_removes_one_item_and_is_idempotent(client, stocked):
    for _ in range(2):
        client.store.delete_item([stocked, "fruit"], "apple")
    assert keys(client, [stocked]) == ["kale", "lime"]


def test_search_covers_everything_under_a_prefix_of_whole_labels(client, stocked):
    assert keys(client, [stocked]) == ["apple", "kale", "lime"]
    assert keys(client, [stocked, "veg"]) == ["kale"]
    assert keys(client, [stocked, "fru"]) == []


def test_search_filters_by_equality_and_comparison(client, stocked):
    assert keys(client, [stocked], filter={"colour": "green"}) == ["kale", "lime"]
    assert keys(client, [stocked], filter={"colour": "green", "price": {"$lt": 3}}) == ["lime"]
    assert keys(client, [stocked], filter={"price": {"$ne": 2}}) == ["apple", "kale"]


def test_search_pages_do_not_overlap(client, stocked):
    first, second = (keys(client, [stocked], limit=2, offset=offset) for offset in (0, 2))
    assert (len(first), sorted(first + second)) == (2, ["apple", "kale", "lime"])


def test_namespaces_are_listed_by_prefix_suffix_depth_and_page(client, stocked):
    def tails(**options):
        listed = client.store.list_namespaces(prefix=[stocked], **options)["namespaces"]
        return [namespace[1:] for namespace in listed]

    assert tails() == [["fruit"], ["veg", "raw"]]
    assert tails(suffix=["raw"]) == [["veg", "raw"]]
    assert tails(max_depth=2) == [["fruit"], ["veg"]]
    assert tails(limit=1, offset=1) == [["veg", "raw"]]


def test_malformed_items_are_refused(http):
    for fault in ({"namespace": ["a.b"]}, {"namespace": []}, {"value": "text"}):
        body = {"namespace": ["a"], "key": "k", "value": {}} | fault
        assert http.put("/store/items", json=body).status_code in (400, 422), fault


def test_graphs_share_the_store_across_threads(client, root):
    client.runs.wait(None, "memory", input={"namespace": [root], "write": {"n": 1}})
    assert client.runs.wait(None, "memory", input={"namespace": [root]})["found"] == {"n": 1}


def test_graphs_and_the_http_api_see_the_same_items(client, root):
    client.store.put_item([root], "note", {"from": "http"})
    result = client.runs.wait(None, "memory", input={"namespace": [root], "write": {"from": "graph"}})
    assert result["found"] == {"from": "http"}
    assert client.store.get_item([root], "note")["value"] == {"from": "graph"}


def test_semantic_search_ranks_by_similarity_of_indexed_fields(semantic_client, root):
    for key, text in (("none", "fish"), ("best", "cat"), ("half", "cat dog")):
        semantic_client.store.put_item([root], key, {"text": text, "unindexed": "cat cat"})
    items = semantic_client.store.search_items([root], query="cat")["items"]
    assert column(items, "key") == ["best", "half", "none"]
    assert column(items, "score") == pytest.approx([1, 0.709, 0.01], abs=0.01)


def test_semantic_search_applies_filters_and_sees_graph_writes(semantic_client, root):
    semantic_client.store.put_item([root], "other", {"text": "dog", "by": "http"})
    write = {"namespace": [root], "write": {"text": "dog", "by": "graph"}}
    semantic_client.runs.wait(None, "memory", input=write)
    [item] = semantic_client.store.search_items([root], query="dog", filter={"by": "graph"})["items"]
    assert pick(item, "key", "score") == ("note", pytest.approx(1, abs=0.01))


def test_the_store_needs_credentials(auth_url):
    assert httpx.post(f"{auth_url}/store/namespaces", json={}).status_code == 401


def test_the_store_handler_guards_every_operation(alice, bob):
    namespace, key = [alice.identity, "notes"], new_id()
    alice.store.put_item(namespace, key, {"mine": True})
    for attempt in (
        lambda: bob.store.get_item(namespace, key),
        lambda: bob.store.put_item(namespace, key, {}),
        lambda: bob.store.search_items(namespace),
        lambda: bob.store.list_namespaces(prefix=namespace),
        lambda: bob.store.delete_item(namespace, key),
    ):
        with fails_with(403):
            attempt()
    assert alice.store.get_item(namespace, key)["value"] == {"mine": True}
