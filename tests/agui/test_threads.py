"""A chat is an ordinary thread: apart from all others, and shared with the SDK."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.agui.kit import Chat


def test_a_hundred_chats_at_once_each_get_only_their_own_text(url):
    labels = [f"chat{number}-" for number in range(100)]

    with ThreadPoolExecutor(len(labels)) as pool:
        runs = list(pool.map(lambda label: Chat(url).say(f"slow {label}"), labels))

    expected = [(True, [" ".join(f"{label}{n}" for n in range(20))]) for label in labels]
    assert [(run.ok, run.texts) for run in runs] == expected


def test_a_conversation_passes_between_ag_ui_and_the_sdk(served):
    server = served("config.yaml")
    sdk, thread = server.client, server.client.threads.create()["thread_id"]

    sdk.runs.wait(thread, "chat", input={"messages": [{"role": "user", "content": "one"}]})
    chat = Chat(server.url, thread)
    assert chat.say("two").texts == ["heard one | two"]
    values = sdk.runs.wait(thread, "chat", input={"messages": [{"role": "user", "content": "three"}]})

    assert values["messages"][-1]["content"] == "heard one | two | three"
    assert [message["id"] for message in values["messages"][:4]] == [
        message["id"] for message in chat.messages
    ]
    assert [run["status"] for run in sdk.runs.list(thread)] == ["success"] * 3


def test_a_chat_begun_over_ag_ui_is_resumed_through_the_sdk(served):
    server = served("config.yaml")
    chat = Chat(server.url)
    chat.say("ask")

    values = server.client.runs.wait(chat.thread, "chat", command={"resume": "yes"})

    assert values["messages"][-1]["content"] == 'answer "yes"'
    assert chat.say("more").texts == ["heard ask | more"]


def test_each_listed_run_shows_the_conversation_as_it_left_it(served):
    sdk = served("config.yaml").client
    thread = sdk.threads.create()["thread_id"]
    outputs = [sdk.runs.wait(thread, "chat", input={"messages": [text]}) for text in ("one", "two", "three")]
    sdk.runs.create(thread, "chat", input={"messages": ["four"]}, after_seconds=3600)

    assert [run["output"] for run in sdk.runs.list(thread)] == [None, *reversed(outputs)]
    sdk.threads.delete(thread)


@pytest.mark.parametrize("opening", [0, 2, 3, 70])
def test_a_preview_is_the_first_user_message_however_late_that_comes(served, opening):
    server = served("config.yaml")
    thread = server.client.threads.create()["thread_id"]
    greetings = [{"role": "assistant", "content": f"greeting {n}"} for n in range(opening)]
    server.client.runs.wait(thread, "chat", input={"messages": [*greetings, "first", "second"]})

    sessions = httpx.get(f"{server.url}/agent/sessions").json()

    assert [session["preview"] for session in sessions if session["id"] == thread] == ["first"]
