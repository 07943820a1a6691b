"""langgraph's RemoteGraph as a client, alone and as a node of a local graph."""

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.pregel.remote import RemoteException, RemoteGraph
from langgraph.types import Command

from tests.conformance.support import EMPTY, column, new_id, says


@pytest.fixture
def remote(client):
    return lambda graph: RemoteGraph(graph, sync_client=client)


@pytest.fixture
def config():
    """RemoteGraph asks the server to create the thread."""
    return {"configurable": {"thread_id": new_id()}}


def test_invoke_then_read_and_edit_state(remote, config):
    graph = remote("steps")
    assert graph.invoke(EMPTY, config) == {"log": ["a", "b", "c"]}
    assert len(list(graph.get_state_history(config))) == 5
    graph.update_state(config, {"log": ["edit"]}, as_node="b")
    state = graph.get_state(config)
    assert (state.values["log"][-1], state.next) == ("edit", ("c",))


def test_stream_yields_updates_with_subgraph_namespaces(remote):
    chunks = remote("nested").stream({"path": ""}, stream_mode="updates", subgraphs=True)
    depths = [(len(namespace), *update) for namespace, update in chunks]
    assert depths == [(0, "first"), (1, "inner"), (2, "deep"), (1, "leaf"), (0, "child")]


def test_interrupt_and_resume(remote, config):
    graph = remote("approval")
    assert column(graph.invoke(EMPTY, config)["__interrupt__"], "value") == [{"question": "ok?"}]
    assert graph.invoke(Command(resume=1), config)["log"] == ["draft", {"ok?": 1}, "send"]


def test_a_remote_failure_raises(remote):
    with pytest.raises(RemoteException, match="ValueError"):
        remote("failing").invoke(EMPTY)


def test_tokens_flow_through_a_local_parent_graph(remote):
    parent = StateGraph(MessagesState).add_node("far", remote("chat")).add_edge(START, "far")
    chunks = parent.compile().stream(says("hi"), stream_mode="messages", subgraphs=True)
    assert [message["content"] for namespace, (message, _) in chunks if namespace] == [
        "echo: ",
        "hi",
    ]
