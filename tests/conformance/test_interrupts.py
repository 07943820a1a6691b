"""Human in the loop: interrupt(), static breakpoints, commands and paused subgraphs."""

import pytest

from tests.conformance.support import EMPTY, collect, column, data_of, pick

QUESTION = {"question": "ok?"}


@pytest.fixture(scope="module")
def paused(module_client):
    """A thread stopped at interrupt(), and what wait returned. Tests must not change it."""
    thread_id = module_client.threads.create()["thread_id"]
    return thread_id, module_client.runs.wait(thread_id, "approval", input=EMPTY)


def test_wait_returns_values_so_far_and_the_interrupt(paused):
    _, result = paused
    assert result["log"] == ["draft"]
    assert column(result["__interrupt__"], "value") == [QUESTION]


def test_state_shows_the_interrupt_at_top_level_and_on_its_task(client, paused):
    thread_id, result = paused
    state = client.threads.get_state(thread_id)
    assert state["next"] == ["ask"]
    for interrupts in (state["interrupts"], state["tasks"][0]["interrupts"]):
        assert column(interrupts, "id") == column(result["__interrupt__"], "id")


def test_the_run_succeeds_and_the_thread_record_lists_interrupts_by_task(client, paused):
    record = client.threads.get(paused[0])
    [task] = client.threads.get_state(paused[0])["tasks"]
    assert record["status"] == "interrupted"
    assert column(client.runs.list(paused[0]), "status") == ["success"]
    assert column(record["interrupts"][task["id"]], "value") == [QUESTION]


def test_resume_hands_the_answer_to_the_node_and_clears_the_interrupt(client, thread):
    answer = {"by": "me"}
    client.runs.wait(thread, "approval", input=EMPTY)
    result = client.runs.wait(thread, "approval", command={"resume": answer})
    assert result == {"log": ["draft", {"ok?": answer}, "send"]}
    record = client.threads.get(thread)
    assert record["status"] == "idle"
    assert not record.get("interrupts")


def test_resume_can_update_state_in_the_same_command(client, thread):
    client.runs.wait(thread, "approval", input=EMPTY)
    command = {"resume": "yes", "update": {"log": ["note"]}}
    result = client.runs.wait(thread, "approval", command=command)
    assert result["log"] == ["draft", "note", {"ok?": "yes"}, "send"]


def test_goto_starts_at_a_node_by_name_or_with_its_own_input(client, thread):
    client.runs.wait(thread, "steps", input=EMPTY)
    assert client.runs.wait(thread, "steps", command={"goto": "c"})["log"] == list("abcc")
    send = {"goto": {"node": "b", "input": EMPTY}}
    assert client.runs.wait(thread, "steps", command=send)["log"] == list("abccbc")


def test_new_input_abandons_the_interrupt_and_starts_over(client, thread):
    client.runs.wait(thread, "approval", input=EMPTY)
    result = client.runs.wait(thread, "approval", input={"log": ["again"]})
    assert result["log"] == ["draft", "again", "draft"]


def test_stream_reports_the_interrupt_in_updates_and_in_values(client, thread):
    modes = ["values", "updates"]
    parts = collect(client.runs.stream(thread, "approval", input=EMPTY, stream_mode=modes))
    for mode in modes:
        assert column(data_of(parts, mode)[-1]["__interrupt__"], "value") == [QUESTION]
    assert data_of(parts, "values")[-1]["log"] == ["draft"]


def ids_by_question(state: dict) -> dict:
    return {item["value"]["question"]: item["id"] for item in state["interrupts"]}


def test_parallel_interrupts_are_all_reported_and_resumed_together_by_id(client, thread):
    paused = client.runs.wait(thread, "parallel", input=EMPTY)
    ids = ids_by_question(client.threads.get_state(thread))
    assert set(column(paused["__interrupt__"], "id")) == {ids["left"], ids["right"]}
    result = client.runs.wait(thread, "parallel", command={"resume": {ids[q]: q[0] for q in ids}})
    assert result == {"log": [{"left": "l"}, {"right": "r"}]}


def test_answering_one_parallel_interrupt_leaves_the_other_waiting(client, thread):
    client.runs.wait(thread, "parallel", input=EMPTY)
    ids = ids_by_question(client.threads.get_state(thread))
    result = client.runs.wait(thread, "parallel", command={"resume": {ids["left"]: 1}})
    assert column(result["__interrupt__"], "id") == [ids["right"]]
    assert client.threads.get(thread)["status"] == "interrupted"


def test_a_compiled_breakpoint_pauses_and_a_run_without_input_continues(client, thread):
    assert client.runs.wait(thread, "gated", input=EMPTY)["log"] == ["a"]
    assert client.threads.get(thread)["status"] == "interrupted"
    client.threads.update_state(thread, {"log": ["edit"]})
    assert client.runs.wait(thread, "gated")["log"] == ["a", "edit", "b", "c"]


@pytest.mark.parametrize(
    ("options", "log", "waiting"),
    [
        ({"interrupt_before": ["c"]}, ["a", "b"], ["c"]),
        ({"interrupt_after": ["a"]}, ["a"], ["b"]),
    ],
    ids=["before", "after"],
)
def test_a_run_can_set_its_own_breakpoints(client, thread, options, log, waiting):
    client.runs.wait(thread, "steps", input=EMPTY, **options)
    assert pick(client.threads.get_state(thread), "values", "next") == ({"log": log}, waiting)


def test_interrupt_in_a_subgraph_shows_nested_state_and_resumes_from_the_top(client, thread):
    result = client.runs.wait(thread, "nested", input={"ask": True})
    assert column(result["__interrupt__"], "value") == ["deep?"]
    child = client.threads.get_state(thread, subgraphs=True)["tasks"][0]["state"]
    assert (child["values"]["path"], child["next"]) == ("/first/inner", ["leaf"])
    assert child["tasks"][0]["state"]["next"] == ["deep"]
    resumed = client.runs.wait(thread, "nested", command={"resume": "!"})
    assert resumed["path"] == "/first/inner/deep!"


def test_subgraph_state_and_history_are_read_through_the_task_checkpoint(client, thread):
    client.runs.wait(thread, "nested", input={"ask": True})
    [task] = client.threads.get_state(thread)["tasks"]
    assert task["checkpoint"]["checkpoint_ns"] == f"child:{task['id']}"
    assert client.threads.get_state(thread, checkpoint=task["checkpoint"])["next"] == ["leaf"]
    history = client.threads.get_history(thread, checkpoint=task["checkpoint"])
    assert column(history, "next") == [["leaf"], ["inner"], ["__start__"]]
