"""Safe defaults about stored bytes, failures and dropped connections."""

import pickle
import sqlite3
from contextlib import closing, suppress

import ormsgpack
import pytest

from graphdock.config.settings import Settings
from graphdock.errors import Unreadable
from graphdock.storage.checkpoints.codec import decode
from graphdock.storage.serde import make_serde
from tests.auth.kit import HELLO, start
from tests.support import eventually, query


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return type(self.path).mkdir, (self.path,)


def test_stored_bytes_are_never_unpickled(tmp_path):
    serde, planted = make_serde(Settings()), pickle.dumps(MakesAFolder(tmp_path / "made"))
    for tag in range(256):
        with suppress(Unreadable):
            decode(bytes([tag]) + planted, serde)
    with pytest.raises(NotImplementedError):
        serde.loads_typed(("pickle", planted))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(("allowed", "is_called"), [(None, False), ([["os", "mkdir"]], True)])
def test_the_serde_setting_limits_what_a_checkpoint_can_name(tmp_path, allowed, is_called):
    serde = make_serde(Settings(checkpointer={"serde": {"allowed_msgpack_modules": allowed}}))
    call = ormsgpack.Ext(0, ormsgpack.packb(["os", "mkdir", str(tmp_path / "made")]))
    decode(b"P" + ormsgpack.packb(call), serde)
    assert (tmp_path / "made").exists() == is_called


@pytest.fixture(scope="module")
def server(module_serve, module_database):
    return start(module_serve, database=module_database)


def test_a_run_goes_on_when_its_stream_is_dropped(server):
    thread_id = server.client.threads.create()["thread_id"]
    path = f"/threads/{thread_id}/runs/stream"
    with server.http.stream("POST", path, json={"assistant_id": "slow", "input": HELLO}) as stream:
        run_id = stream.headers["content-location"].rpartition("/")[2]
    eventually(lambda: f"POST {path}" in server.log)  # logged once the server has let the request go
    server.client.runs.wait(None, "chat", input=HELLO)
    assert server.client.runs.get(thread_id, run_id)["status"] == "running"


def test_a_failure_of_the_database_shows_no_sql_to_a_client(server, module_database):
    if module_database.url:
        query(module_database.url, "ALTER TABLE graphdock.store RENAME TO lost")
    else:
        with closing(sqlite3.connect(server.folder / ".graphdock/graphdock.db")) as connection:
            connection.execute("ALTER TABLE store RENAME TO lost")
    thread_id = server.client.threads.create()["thread_id"]
    run = {"assistant_id": "remember", "input": HELLO}
    replies = [
        server.http.put("/store/items", json={"namespace": ["a"], "key": "k", "value": {}}),
        server.http.post(f"/threads/{thread_id}/runs/wait", json=run),
        server.http.get(f"/threads/{thread_id}/state"),
    ]
    assert all("error" in reply.text for reply in replies)
    for word in ("no such table", "does not exist", "INSERT", "Traceback"):
        assert [reply.text for reply in replies if word in reply.text] == []
    assert "no such table" in server.log or "does not exist" in server.log
