"""The script in the guide for moving from LangChain's server."""

import re

from tests.importing.support import PROJECT, say, texts
from tests.support import ROOT


def test_the_guides_script_copies_a_conversation_that_then_goes_on(serve):
    script = {}
    exec(re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs/from-langsmith.md").read_text())[1], script)
    servers = [
        serve(PROJECT, files={"aegra.json": {"graphs": {"chat": "./graphs.py:chat"}}}) for _ in range(2)
    ]
    old, new = (server.client for server in servers)
    used, empty = (old.threads.create()["thread_id"] for _ in range(2))
    old.runs.wait(used, "chat", input=say("one"))

    script["copy_threads"](old, new, {"chat": "reply"})

    assert [new.threads.get(thread_id)["status"] for thread_id in (used, empty)] == ["idle", "idle"]
    assert texts(new.runs.wait(used, "chat", input=say("two"))) == [
        "one",
        "reply 1 to one",
        "two",
        "reply 2 to two",
    ]
