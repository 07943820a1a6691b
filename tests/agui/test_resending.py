"""A client resends all that it holds, which may be older than the thread: a second tab, a failure, a retry."""

from copy import deepcopy

import pytest

from tests.agui.kit import PROJECT, Chat, Run, new_id, read_events

PAINT = [{"name": "paint", "description": "Paints the page.", "parameters": {}}]


@pytest.fixture(scope="module")
def server(module_serve):
    graphs = {"chat": "./agent.py:graph", "held": "./held.py:graph"}
    graphs |= {name: f"./forgetful.py:{name}" for name in ("brief", "desk")}
    return module_serve(PROJECT, files={"aegra.json": {"graphs": graphs}})


@pytest.fixture
def chat(server):
    return Chat(server.url)


@pytest.fixture
def brief(server):
    return Chat(server.url, path="/agents/brief/run")


def said(chat):
    return [text for _, text in chat.transcript()]


def test_a_stale_tab_does_not_undo_an_edit_and_the_turns_after_it(chat):
    chat.say("one")
    chat.say("two")
    tab = deepcopy(chat)
    chat.messages[2:] = [{**chat.messages[2], "content": "deux"}]
    chat.run()
    chat.say("three")

    assert tab.say("four").texts == ["heard one | deux | three | four"]
    assert tab.messages[:-2] == chat.messages


def test_an_edit_may_restore_earlier_words_or_come_with_a_new_message(chat):
    chat.say("one")
    for text in ("un", "one"):
        chat.messages[0]["content"] = text
        assert chat.run().texts == [f"heard {text}"]
    chat.messages[0]["content"] = "eins"
    assert chat.say("two").texts == ["heard eins | two"]


def test_a_stale_tab_does_not_bring_back_an_answer_that_was_regenerated(chat):
    chat.say("calc")
    tab = deepcopy(chat)
    del chat.messages[1:]
    chat.run()

    tab.say("next")

    assert tab.messages[:-2] == chat.messages


def test_what_a_failed_run_summarised_away_is_not_added_again(brief):
    brief.say("one")
    assert not brief.say("sum and fail").ok

    brief.say("two")

    assert said(brief) == ["summary of 2", "sum and fail", "two", "read 3"]


def test_the_part_of_an_answer_that_a_client_saw_before_a_failure_is_kept(chat):
    chat.say("one")
    assert not chat.say("boom").ok

    chat.add("about to", "assistant").say("two")

    assert said(chat)[2:5] == ["boom", "about to", "two"]


def test_regenerating_a_turn_that_summarised_does_not_replay_its_summary(brief):
    brief.say("one")
    brief.say("sum")
    brief.messages.pop()

    brief.run()

    assert said(brief) == ["summary of 2", "sum", "read 2"]


def test_a_stale_tab_changes_only_the_state_that_it_changed(chat):
    chat.say("bump")
    tab = deepcopy(chat)
    chat.say("bump")
    tab.state["seen"] = "mine"
    tab.state["log"].append("mine")

    tab.say("plain")

    assert tab.state == {"count": 110, "seen": "mine", "log": ["bump", "scale"] * 2 + ["mine"]}
    tab.say("plain", state={"count": 10})
    assert tab.state["count"] == 10


def test_a_regenerated_turn_gets_the_state_that_came_with_its_message(chat):
    chat.say("one")
    chat.say("bump", state={"count": 4, "seen": "French", "log": ["mine"]})
    first = deepcopy(chat.state)

    for _ in range(2):
        chat.say("later")
        del chat.messages[3:]
        chat.run()
        assert chat.state == first


def test_a_tool_result_that_is_sent_again_gets_no_second_answer(chat):
    (call,) = chat.say("front", tools=PAINT).of("TOOL_CALL_START")
    tab = deepcopy(chat)
    chat.add("painted", "tool", toolCallId=call["toolCallId"]).run(tools=PAINT)

    tab.add("painted", "tool", toolCallId=call["toolCallId"]).run(tools=PAINT)

    assert tab.messages == chat.messages


def test_the_result_of_a_call_that_was_forked_away_is_not_stored(chat):
    (call,) = chat.say("front", tools=PAINT).of("TOOL_CALL_START")
    tab = deepcopy(chat)
    chat.messages = [{**chat.messages[0], "content": "one"}]
    chat.run()

    tab.add("painted", "tool", toolCallId=call["toolCallId"]).run(tools=PAINT)

    assert said(tab) == ["one", "heard one"]


def test_a_retried_request_runs_once_and_keeps_the_later_turns(chat):
    retry, run_id = deepcopy(chat.add("one")), new_id()
    chat.run(runId=run_id)
    chat.say("two", runId=run_id)

    assert retry.run(runId=run_id).steps == []
    assert retry.messages == chat.messages and len(chat.messages) == 4


def test_a_retry_follows_the_run_that_is_still_going(server):
    chat, run_id = Chat(server.url, path="/agents/held/run").add("talk"), new_id()

    with chat.open(runId=run_id), chat.open(runId=run_id) as second:
        (server.folder / f"{chat.thread}.go").touch()
        run = Run(list(read_events(second)), 0)

    assert run.texts == ["first second"] and len(server.client.runs.list(chat.thread)) == 1


def test_a_retried_answer_does_not_answer_the_next_question(brief):
    (first,), run_id = brief.say("twice").interrupts, new_id()
    resume = [{"interruptId": first["id"], "status": "resolved", "payload": "yes"}]
    (second,) = brief.run(resume=resume, runId=run_id).interrupts

    assert brief.run(resume=resume, runId=run_id).interrupts == [second]
    brief.answer((second, "no"))
    assert said(brief)[-1] == "yes, no"


def test_messages_that_neither_schema_names_stay_in_the_graph(server):
    run = Chat(server.url, path="/agents/desk/run").run(state={"topic": "figs"})
    question = {"session_id": new_id(), "query": '{"topic": "figs"}'}

    assert run.states()[-1] == {"score": 3} and not run.of("MESSAGES_SNAPSHOT")
    assert server.http.post("/agents/desk/invoke", json=question).json()["response"] == '{"score":3}'
    assert server.http.get(f"/agents/desk/sessions/{question['session_id']}").json()["messages"] == []
    assert {session["preview"] for session in server.http.get("/agents/desk/sessions").json()} == {None}


def test_a_command_that_does_more_than_resume_is_refused(brief):
    brief.say("twice")
    run = brief.run(forwardedProps={"command": {"resume": "yes", "goto": "summarise"}})
    assert (run.end["code"], "command.goto" in run.end["message"]) == ("VALIDATION_ERROR", True)


def test_a_stale_tab_is_recognised_past_a_branch_that_was_summarised(brief):
    brief.say("one")
    brief.say("two")
    tab = deepcopy(brief)
    for text in ("sum", "sum again"):
        brief.messages = [{**tab.messages[2], "content": text}]
        brief.run()

    tab.say("three")

    assert tab.messages[:-2] == brief.messages


def test_a_list_is_not_replaced_behind_a_run_that_may_add_to_it(server, chat, tmp_path):
    chat.say("bump")
    tab = deepcopy(chat).add("plain")
    tab.state["log"].append("mine")

    with chat.add(f"tally {tmp_path / 'go'}").open() as first:
        with tab.open() as second:
            (tmp_path / "go").touch()
            second.read()
        first.read()

    assert server.client.threads.get(chat.thread)["values"]["log"] == ["bump", "scale", "tally"]
    assert second.status_code == 409
    tab.run()
    assert tab.state["log"] == ["bump", "scale", "tally", "mine"]
