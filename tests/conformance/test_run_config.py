"""What reaches the graph: config, context and metadata, and graph factories."""

import pytest

from tests.conformance.support import column, default_assistant, new_id, pick
from tests.support import eventually


@pytest.fixture(scope="module")
def layered(module_client):
    """One `mirror` run with settings on the assistant, the thread and the run."""
    assistant = module_client.assistants.create(
        "mirror",
        config={"configurable": {"from_assistant": new_id(), "both": "assistant"}},
        metadata={"a": "assistant", "t": "assistant", "r": "assistant"},
    )
    thread_id = module_client.threads.create(metadata={"t": "thread", "r": "thread"})["thread_id"]
    seen = module_client.runs.wait(
        thread_id,
        assistant["assistant_id"],
        input={"payload": 1},
        config={"configurable": {"both": "run"}, "tags": ["mine"], "recursion_limit": 7},
        metadata={"r": "run"},
    )["seen"]
    return assistant, module_client.runs.list(thread_id)[0], seen


def test_run_configurable_is_merged_over_the_assistants_and_offered_as_context(layered):
    assistant, _, seen = layered
    expected = (assistant["context"]["from_assistant"], "run")
    assert pick(seen["configurable"], "from_assistant", "both") == expected
    assert seen["context"] == assistant["context"] | {"both": "run"}


def test_server_injects_run_thread_assistant_and_graph_ids(layered):
    _, run, seen = layered
    keys = ("run_id", "thread_id", "assistant_id")
    for place in ("configurable", "metadata"):
        assert pick(seen[place], *keys, "graph_id") == (*pick(run, *keys), "mirror")


def test_metadata_merges_assistant_then_thread_then_run_and_reaches_checkpoints(client, layered):
    _, run, seen = layered
    for metadata in (seen["metadata"], client.threads.get_state(run["thread_id"])["metadata"]):
        assert pick(metadata, "a", "t", "r") == ("assistant", "thread", "run")


def test_tags_and_recursion_limit_reach_the_graph(layered):
    assert pick(layered[2], "tags", "recursion_limit") == (["mine"], 7)


@pytest.mark.aegra
def test_without_auth_the_user_is_anonymous(layered):
    assert layered[2]["user"]["identity"] == "anonymous"


def test_typed_context_merges_over_the_assistants_and_output_schema_filters(client):
    assistant = client.assistants.create("typed", context={"factor": 5, "unit": (unit := new_id())})
    options = {"input": {"number": 3}, "context": {"factor": 10}}
    result = client.runs.wait(None, assistant["assistant_id"], **options)
    assert result["answer"] == f"30{unit}"


def test_input_that_breaks_the_schema_fails_the_run(client, thread):
    with pytest.raises(Exception, match="(?i)validation"):
        client.runs.wait(thread, "typed", input={"number": "many"})
    assert column(client.runs.list(thread), "status") == ["error"]


def made(client, factory: str, **options) -> dict:
    return client.runs.wait(None, f"factory_{factory}", input={"made": {}}, **options)["made"]


def flavoured(flavour: str) -> dict:
    return {"config": {"configurable": {"flavour": flavour}}}


def test_an_uncompiled_builder_is_compiled_by_the_server(client):
    assert made(client, "uncompiled") == {"kind": "uncompiled"}


@pytest.mark.aegra
def test_a_factory_without_arguments_is_called_once(client):
    assert [made(client, "no_args") for _ in range(2)] == [{"calls": 1}] * 2


@pytest.mark.parametrize("factory", ["with_config", "asynchronous"])
def test_a_config_factory_gets_the_config_of_each_run(client, factory):
    assert made(client, factory, **flavoured(flavour := new_id())) == {"flavour": flavour}


@pytest.mark.parametrize("factory", ["config_then_runtime", "runtime_then_config"])
def test_a_factory_gets_config_and_runtime_in_either_order(client, factory):
    assert pick(made(client, factory, **flavoured("mint")), "flavour", "executing") == (
        "mint",
        True,
    )


def test_a_runtime_factory_can_tell_execution_from_introspection(client):
    expected = {"access": "threads.create_run", "executing": True, "has_store": True}
    assert made(client, "with_runtime") == expected
    graph = client.assistants.get_graph(default_assistant("factory_with_runtime"))
    assert "inspecting" in column(graph["nodes"], "id")


@pytest.mark.aegra
def test_a_factory_gets_context_as_its_declared_type(client):
    result = made(client, "with_context", context={"flavour": "mint"})
    assert result == {"type": "Options", "flavour": "mint"}


def test_a_context_manager_factory_is_open_during_the_run_and_closed_after(client):
    flavour = new_id()
    assert flavour in made(client, "managed", **flavoured(flavour))["open"]
    eventually(lambda: flavour not in made(client, "managed")["open"])


def test_a_client_cannot_redirect_a_run_through_configurable_thread_id(client, thread):
    config = {"configurable": {"thread_id": new_id()}}
    seen = client.runs.wait(thread, "mirror", input={"payload": 1}, config=config)["seen"]
    assert seen["configurable"]["thread_id"] == thread
