"""Assistants: records, versions, search and graph introspection."""

import pytest

from tests.conformance.support import EMPTY, column, default_assistant, fails_with, is_gone, new_id, pick


def test_each_graph_has_a_default_assistant_with_a_derived_id(client):
    assistant = client.assistants.get(default_assistant("steps"))
    assert pick(assistant, "graph_id", "name", "version") == ("steps", "steps", 1)
    assert assistant["metadata"] == {"created_by": "system"}


def test_create_stores_every_field(client, label):
    fields = {"name": "n", "description": "d", "metadata": label, "context": label}
    created = client.assistants.create("steps", assistant_id=(chosen := new_id()), **fields)
    assert {key: created[key] for key in fields} == fields
    assert pick(created, "assistant_id", "graph_id", "version") == (chosen, "steps", 1)
    assert client.assistants.get(chosen) == created


def test_context_and_configurable_mirror_and_exclude_each_other(make_assistant):
    one, two = {"k": new_id()}, {"k": new_id()}
    assert make_assistant(context=one)["config"]["configurable"] == one
    assert make_assistant(config={"configurable": two})["context"] == two
    with fails_with(400):
        make_assistant(config={"configurable": one}, context=two)


def test_two_assistants_may_have_the_same_graph_and_config(make_assistant, label):
    first, second = make_assistant(context=label), make_assistant(context=label)
    assert first["assistant_id"] != second["assistant_id"]


def test_create_for_an_unknown_graph_answers_404(make_assistant):
    with fails_with(404):
        make_assistant("no_such_graph")


def test_duplicate_id_conflicts_unless_if_exists_is_do_nothing(make_assistant):
    taken = make_assistant(name="first")["assistant_id"]
    with fails_with(409):
        make_assistant(assistant_id=taken)
    assert make_assistant(assistant_id=taken, name="x", if_exists="do_nothing")["name"] == "first"


def test_update_makes_a_version_merges_metadata_and_keeps_other_fields(client, make_assistant):
    old = make_assistant(name="old", description="kept", metadata={"a": 1, "b": 1})
    new = client.assistants.update(old["assistant_id"], name="new", metadata={"b": 2})
    assert pick(new, "version", "name", "description") == (2, "new", "kept")
    assert new["metadata"] == {"a": 1, "b": 2}
    assert pick(new, "context", "created_at") == pick(old, "context", "created_at")


def test_update_replaces_context_and_can_change_the_graph(client, make_assistant, label):
    assistant_id = make_assistant()["assistant_id"]
    updated = client.assistants.update(assistant_id, graph_id="mirror", context=label)
    assert pick(updated, "graph_id", "context") == ("mirror", label)


def test_versions_are_listed_newest_first_and_paginated(client, make_assistant):
    assistant_id = make_assistant(name="v1")["assistant_id"]
    for name in ("v2", "v3"):
        client.assistants.update(assistant_id, name=name)
    assert column(client.assistants.get_versions(assistant_id), "name") == ["v3", "v2", "v1"]
    page = client.assistants.get_versions(assistant_id, limit=1, offset=1)
    assert column(page, "version") == [2]


def test_set_latest_restores_a_version_and_numbering_continues(client, make_assistant):
    first = make_assistant()
    assistant_id = first["assistant_id"]
    client.assistants.update(assistant_id, context={"k": new_id()})
    restored = client.assistants.set_latest(assistant_id, 1)
    assert pick(restored, "version", "config") == (1, first["config"])
    assert client.assistants.update(assistant_id, name="next")["version"] == 3


def test_delete_removes_the_assistant(client, make_assistant):
    assistant_id = make_assistant()["assistant_id"]
    client.assistants.delete(assistant_id)
    assert is_gone(lambda: client.assistants.get(assistant_id))
    with fails_with(404):
        client.assistants.delete(assistant_id)


def test_delete_threads_removes_the_threads_the_assistant_ran_on(client, make_assistant, thread):
    assistant_id = make_assistant()["assistant_id"]
    client.runs.wait(thread, assistant_id, input=EMPTY)
    client.assistants.delete(assistant_id, delete_threads=True)
    assert is_gone(lambda: client.threads.get(thread))


@pytest.fixture
def three(make_assistant, label):
    for graph_id, name in (("steps", "Beta"), ("chat", "Alpha"), ("steps", "Gamma")):
        make_assistant(graph_id, name=name, metadata=label)
    return label


def test_search_and_count_filter_by_metadata_graph_and_name_substring(client, three):
    def names(**filters):
        found = column(client.assistants.search(metadata=three, **filters), "name")
        assert client.assistants.count(metadata=three, **filters) == len(found)
        return found

    assert names() == ["Gamma", "Alpha", "Beta"]
    assert names(graph_id="chat") == ["Alpha"]
    assert names(name="AMM") == ["Gamma"]


def test_search_sorts_and_gives_the_next_offset_until_the_last_page(client, three):
    def page(offset):
        order = {"sort_by": "name", "sort_order": "asc", "limit": 2, "offset": offset}
        result = client.assistants.search(metadata=three, response_format="object", **order)
        return column(result["assistants"], "name"), result["next"]

    assert page(0) == (["Alpha", "Beta"], "2")
    assert page(2) == (["Gamma"], None)


def test_search_returns_only_selected_fields(client, three):
    found = client.assistants.search(metadata=three, graph_id="chat", select=["name", "version"])
    assert found == [{"name": "Alpha", "version": 1}]


def test_schemas_describe_input_output_state_and_context(client):
    schemas = client.assistants.get_schemas(default_assistant("typed"))
    assert schemas["graph_id"] == "typed"
    assert schemas["input_schema"]["required"] == ["number"]
    assert set(schemas["output_schema"]["properties"]) == {"answer"}
    assert set(schemas["state_schema"]["properties"]) == {"number", "answer", "scratch"}
    assert schemas["context_schema"]["properties"]["factor"]["default"] == 2


def test_graph_lists_nodes_and_marks_conditional_edges(client):
    graph = client.assistants.get_graph(default_assistant("agent"))
    assert set(column(graph["nodes"], "id")) == {"__start__", "model", "tools", "__end__"}
    conditional = {pick(e, "source", "target") for e in graph["edges"] if e.get("conditional")}
    assert conditional == {("model", "tools"), ("model", "__end__")}


def test_xray_expands_subgraphs_to_the_given_depth(client):
    def nodes(xray):
        graph = client.assistants.get_graph(default_assistant("nested"), xray=xray)
        return set(column(graph["nodes"], "id")) - {"__start__", "first", "__end__"}

    assert nodes(False) == {"child"}
    assert nodes(1) == {"child:inner", "child:leaf"}
    assert nodes(True) == {"child:inner", "child:leaf:deep"}


def test_subgraphs_are_listed_one_level_deep_recursively_or_by_namespace(client):
    nested = default_assistant("nested")
    assert "path" in client.assistants.get_subgraphs(nested)["child"]["state_schema"]["properties"]
    assert set(client.assistants.get_subgraphs(nested)) == {"child"}
    assert set(client.assistants.get_subgraphs(nested, recurse=True)) == {"child", "child|leaf"}
    assert set(client.assistants.get_subgraphs(nested, "child")) == {"child"}


def test_introspection_accepts_a_graph_id_in_place_of_an_assistant_id(client):
    assert "a" in column(client.assistants.get_graph("steps")["nodes"], "id")
