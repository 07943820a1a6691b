"""Uses a running Aegra as two users would, so that its database holds one of everything."""

from langgraph_sdk import get_sync_client


def client(url, user):
    return get_sync_client(url=url, api_key=None, headers={"Authorization": f"Bearer {user}"})


def say(text):
    return {"messages": [{"role": "user", "content": text}]}


def fill(url):
    ada, bob = client(url, "ada"), client(url, "bob")
    tutor = ada.assistants.create(
        "chat", name="Tutor", config={"configurable": {"tone": "dry"}}, metadata={"team": "a"}
    )["assistant_id"]
    ada.assistants.update(tutor, graph_id="chat", name="Tutor 2", config={"configurable": {"tone": "warm"}})

    ada.threads.create(
        thread_id="ada-chat", metadata={"topic": "tea"}, ttl={"strategy": "delete", "ttl": 90000}
    )
    for text in ("one", "two", "three ✓"):
        ada.runs.wait("ada-chat", tutor, input=say(text), metadata={"via": "web"})
    ada.threads.create(thread_id="ada-paused")
    ada.runs.wait("ada-paused", "approval", input=say("kettles"))
    ada.threads.create(thread_id="ada-empty")
    bob.threads.create(thread_id="bob-chat")
    bob.runs.wait("bob-chat", "chat", input=say("hello"), context={"access_token": "secret-of-run"})
    bob.threads.create(thread_id="bob-failed")
    bob.runs.wait("bob-failed", "broken", input=say("anything"), raise_error=False)

    ada.store.put_item(["notes"], "drink", {"text": "green tea"})
    ada.store.put_item(["notes"], "ride", {"text": "a red bike"})
    bob.store.put_item(["notes"], "drink", {"text": "black coffee"})

    ada.http.post(
        "/runs/crons",
        json={
            "assistant_id": tutor,
            "schedule": "0 9 29 2 *",
            "timezone": "Europe/Paris",
            "input": say("leap day"),
            "metadata": {"kind": "digest"},
        },
    )
    return tutor
