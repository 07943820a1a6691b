"""Whatever a graph returns, or a client sends, every reply is JSON and none is a 500."""

import json

import pytest

from tests.api.setup import EMPTY

ODD = {
    "nan": None,
    "bytes": "/w==",
    "set": [1],
    "decimal": 1.5,
    "when": "2020-01-02T00:00:00+00:00",
    "uuid": "00000000-0000-0000-0000-000000000000",
    "point": {"x": 1},
    "keys": {"1": 2},
}


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_odd_values_are_json_on_every_route(server, thread):
    http, body = (
        server.http,
        {"assistant_id": "odd_values", "input": EMPTY, "stream_mode": ["values", "custom", "debug"]},
    )
    lines = http.post(f"/threads/{thread}/runs/stream", json=body).text.splitlines()
    events = [strict(line.removeprefix("data: ")) for line in lines if line.startswith("data:")]
    [run] = strict(http.get(f"/threads/{thread}/runs").text)

    assert events[-1] == {"status": "success"}
    assert next(event for event in events if "huge" in event)["break"] == "a\u2028b\x85"
    readings = [
        run["output"],
        strict(http.get(f"/threads/{thread}").text)["values"],
        strict(http.get(f"/threads/{thread}/state").text)["values"],
        strict(http.get(f"/threads/{thread}/history").text)[0]["values"],
        strict(http.get(f"/threads/{thread}/runs/{run['run_id']}/join").text),
    ]
    assert [(values["log"], values["value"][:3]) for values in readings] == [([ODD], "a\0b")] * 5


def test_nul_in_an_input_is_kept_and_can_be_searched_for(client, thread):
    client.runs.wait(thread, "steps", input={"value": f"{thread}\0"}, context={"a\0": "\0"})

    assert [found["thread_id"] for found in client.threads.search(values={"value": f"{thread}\0"})] == [
        thread
    ]


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/threads", rb'{"metadata": {"a": ["\u0000"]}}', 422, "U+0000"),
        ("/threads", rb'{"thread_id": "a\u0000"}', 422, "thread_id"),
        ("/threads", rb'{"metadata": {"a": "\ud800"}}', 422, "JSON"),
        ("/threads", b'{"metadata": {"a": NaN}}', 422, "JSON"),
        ("/threads", b'{"metadata": {"a": 1e999}}', 422, "JSON"),
        ("/threads", b'{"metadata": {"a": %b}}' % (b"[" * 300 + b"]" * 300), 422, "MAX_JSON_DEPTH"),
        ("/threads", b"[" * 100_000, 422, "JSON"),
        ("/threads", b"\xff\xfe", 422, "JSON"),
        ("/threads", b"[]", 422, "body"),
        ("/threads", b'{"thread_id": "%b"}' % (b"x" * 257), 422, "MAX_ID_LENGTH"),
        ("/threads", b'{"colour": 1}', 422, "colour: unknown field"),
        ("/threads", b" " * 1_000_001, 413, "MAX_BODY_BYTES"),
        ("/threads", b'{"supersteps": [{"updates": []}]}', 400, "no graph"),
        ("/threads/search", b'{"limit": 1001}', 422, "MAX_SEARCH_LIMIT"),
        ("/threads/search", b'{"offset": 99999999999999999999}', 422, "offset"),
        ("/threads/search", b'{"extract": {"a": "secrets[0"}}', 422, "extract"),
        ("/threads/search", b'{"order_by": "1; DROP TABLE threads"}', 422, "sort_by"),
        ("/runs", b'{"assistant_id": "steps", "after_seconds": 1e300}', 422, "after_seconds"),
        ("/runs", b'{"assistant_id": "steps", "config": {"recursion_limit": 0}}', 422, "recursion_limit"),
        ("/runs", b'{"assistant_id": "steps", "feedback_keys": ["a"]}', 422, "feedback_keys"),
        ("/runs", b'{"assistant_id": "steps", "input": {"a": 1}, "command": {"resume": 1}}', 422, "not both"),
        ("/runs/batch", b'[{"assistant_id": "steps"}, {"assistant_id": "nobody"}]', 404, "nobody"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_input_is_refused_with_its_cause_and_stores_nothing(server, path, body, status, cause):
    before = server.client.threads.count()
    response = server.http.post(path, content=body)

    assert (response.status_code, cause in response.json()["detail"]) == (status, True), response.text
    assert server.client.threads.count() == before


def test_huge_numbers_and_deep_values_within_the_limits_spoil_no_later_read(server, client):
    deep = json.loads("[" * 190 + "]" * 190)
    body = {"metadata": {"big": 10**40, "tiny": 1e-300, "deep": deep}}
    thread = server.http.post("/threads", content=json.dumps(body)).json()["thread_id"]
    client.runs.wait(thread, "steps", input={"value": deep})

    assert client.threads.get_history(thread)[0]["values"]["value"] == deep
    assert [found["thread_id"] for found in client.threads.search(metadata={"big": 1e40, "deep": deep})] == [
        thread
    ]


@pytest.mark.parametrize("thread_id", ["a/b c?#%", "search", "é🙂", "a\nb"])
def test_any_text_is_a_thread_id(client, thread_id):
    client.threads.create(thread_id=thread_id)

    assert list(client.runs.stream(thread_id, "steps", input=EMPTY))[-2].data == {"log": ["first", "last"]}
    assert client.threads.get(thread_id)["thread_id"] == thread_id


def test_json_shaped_like_a_serialized_object_stays_data(client, thread):
    value = {"lc": 2, "type": "constructor", "id": ["decimal", "Decimal"], "args": ["1"]}
    client.runs.wait(thread, "steps", input={"value": value})

    assert client.threads.get_state(thread)["values"]["value"] == value
