import base64
import json
import socket
from contextlib import ExitStack

import pytest

from tests.support import eventually
from tests.telemetry.collector import Collector
from tests.telemetry.runs import PROJECT, WEATHER, finish, join, logged, start_hanging

TRACE_ID, CALLERS_SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TRACEPARENT = {"traceparent": f"00-{TRACE_ID}-{CALLERS_SPAN}-01"}
AT_ONCE = {"OTEL_BSP_SCHEDULE_DELAY": "20"}


def generic(collector):
    return {"OTEL_TARGETS": "generic", "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}


@pytest.fixture(scope="module")
def collectors():
    with ExitStack() as stack:
        yield {name: stack.enter_context(Collector()) for name in ("generic", "langfuse", "phoenix")}


@pytest.fixture(scope="module")
def collector(collectors):
    return collectors["generic"]


@pytest.fixture(scope="module")
def server(module_serve, collectors):
    env = {
        "OTEL_TARGETS": "LANGFUSE, phoenix,OTLP",
        "OTEL_EXPORTER_OTLP_ENDPOINT": collectors["generic"].url,
        "OTEL_EXPORTER_OTLP_HEADERS": "x-team=generic%20key",
        "OTEL_RESOURCE_ATTRIBUTES": "service.name=shop,deployment.environment=test",
        "LANGFUSE_BASE_URL": collectors["langfuse"].url,
        "LANGFUSE_PUBLIC_KEY": "pk",
        "LANGFUSE_SECRET_KEY": "sk",
        "PHOENIX_COLLECTOR_ENDPOINT": collectors["phoenix"].url,
        "PHOENIX_API_KEY": "phoenix-key",
        "PHOENIX_PROJECT_NAME": "orders",
    }
    return module_serve(PROJECT, env=env | AT_ONCE)


def test_every_target_gets_every_span_and_only_its_own_credentials(server, collectors):
    run = finish(server, "agent", WEATHER)
    spans = {name: each.of_run(run["run_id"]) for name, each in collectors.items()}
    assert len({tuple(span.span_id for span in got) for got in spans.values()}) == 1
    posts = {name: each.posts[-1] for name, each in collectors.items()}
    assert {
        name: (post.path, post.headers.get("authorization"), post.headers.get("x-team") or None)
        for name, post in posts.items()
    } == {
        "generic": ("/v1/traces", None, "generic key"),
        "langfuse": ("/api/public/otel/v1/traces", f"Basic {base64.b64encode(b'pk:sk').decode()}", None),
        "phoenix": ("/v1/traces", "Bearer phoenix-key", None),
    }
    resource = spans["phoenix"][0].resource
    assert (resource["service.name"], resource["openinference.project.name"]) == ("shop", "orders")


def test_a_run_is_one_tree_whose_spans_carry_user_thread_run_graph_and_tokens(server, collector):
    run = finish(server, "agent", WEATHER, metadata={"plan": "pro"}, stream_mode=["messages-tuple"])
    *children, root = spans = collector.of_run(run["run_id"])
    names = {span.span_id: span.name for span in spans}
    assert [(span.name, names.get(span.parent_id)) for span in spans if span.name != "tools_condition"] == [
        ("Model", "think"),
        ("think", "LangGraph"),
        ("weather", "tools"),
        ("tools", "LangGraph"),
        ("Model", "think"),
        ("think", "LangGraph"),
        ("LangGraph", "agent"),
        ("agent", None),
    ]
    ids = {
        "user.id": "ada",
        "session.id": run["thread_id"],
        "graphdock.graph_id": "agent",
        "langfuse.trace.name": "agent",
        "langfuse.trace.metadata.run_id": run["run_id"],
    }
    assert all(ids.items() <= span.attributes.items() and span.trace_id == root.trace_id for span in spans)
    assert [
        (span.attributes["llm.token_count.prompt"], span.attributes["llm.token_count.completion"])
        for span in children
        if span.kind == "LLM"
    ] == [(7, 3), (7, 3)]
    facts = root.attributes
    assert (facts["graphdock.tokens.input"], facts["graphdock.tokens.output"]) == (14, 6)
    assert (facts["graphdock.status"], facts["langfuse.trace.metadata.plan"]) == ("success", "pro")
    assert facts["graphdock.first_token_s"] > 0
    assert json.loads(facts["input.value"]) == WEATHER
    assert json.loads(facts["output.value"])["messages"][-1]["content"] == "It rains."


def test_a_long_conversation_keeps_its_token_counts(server, collector):
    run = finish(server, "agent", {"messages": [f"Message {number}" for number in range(150)]})
    [model] = [span.attributes for span in collector.of_run(run["run_id"]) if span.kind == "LLM"]
    assert model["llm.token_count.total"] == 10
    assert model["llm.input_messages.149.message.content"] == "Message 149"
    assert [line["event"] for line in logged(server, run)] == ["Run succeeded"]


def test_secrets_reach_no_span_or_traceback_even_where_the_graph_copies_them(server, collector):
    run = finish(
        server,
        "tasks",
        {"do": "leak"},
        {"x-upstream": "Bearer SECRET-of-a-header"},
        config={"configurable": {"apiKeys": {"search": 'SECRET-of-"the"-rún'}}},
        metadata={"access_token": "SECRET-in-metadata"},
    )
    *children, root = collector.of_run(run["run_id"])
    assert root.error == "ValueError: Refused: ['[hidden]', '[hidden]', '[hidden]']"
    model = children[0].attributes
    assert model["llm.input_messages.0.message.content"] == "Use ['[hidden]', '[hidden]', '[hidden]']"
    assert "password" not in model["llm.invocation_parameters"]
    assert not any(b"SECRET" in post.body for post in collector.posts)
    assert root.error in server.log and "SECRET" not in server.log


@pytest.mark.parametrize(
    ("graph", "task", "status", "error"),
    [
        ("tasks", "pause", "paused", None),
        ("tasks", "fail", "error", "ValueError: No luck."),
        ("broken", "", "error", "RuntimeError: The factory is broken."),
    ],
)
def test_a_failure_is_an_error_and_a_pause_is_not(server, collector, graph, task, status, error):
    spans = collector.of_run(finish(server, graph, {"do": task})["run_id"])
    assert (spans[-1].attributes["graphdock.status"], spans[-1].error) == (status, error)
    assert any(span.events for span in spans) == (task == "fail")


def test_a_cancelled_run_ends_all_of_its_spans(server, collector):
    run = start_hanging(server)
    server.client.runs.cancel(run["thread_id"], run["run_id"])
    spans = collector.of_run(run["run_id"])
    assert sorted(span.name for span in spans) == ["LangGraph", "tasks", "work"]
    assert spans[-1].attributes["graphdock.status"] == "interrupted"


@pytest.mark.parametrize(("task", "name"), [("own span", "look up"), ("own callbacks", "Model")])
def test_what_a_node_does_its_own_way_is_in_the_trace_too(server, collector, task, name):
    first, *_, root = collector.of_run(finish(server, "tasks", {"do": task})["run_id"])
    assert (first.name, first.trace_id) == (name, root.trace_id)


def test_a_run_that_a_node_starts_is_a_child_of_its_run(server, collector):
    root = collector.of_run(finish(server, "tasks", {"do": "delegate"})["run_id"])[-1]
    assert {span.name for span in collector.spans() if span.parent_id == root.span_id} == {
        "LangGraph",
        "agent",
    }


def test_the_request_to_a_custom_route_leaves_no_span(server, collector):
    server.http.get("/orders/7?ticket=SECRET-in-a-query").raise_for_status()
    collector.of_run(finish(server, "agent", WEATHER)["run_id"])
    assert all("graphdock.run_id" in span.attributes for span in collector.spans())


def test_a_malformed_traceparent_starts_a_new_trace(server, collector):
    run = finish(server, "agent", WEATHER, {"traceparent": "00-zz-1"})
    assert collector.of_run(run["run_id"])[-1].parent_id == ""


def test_the_callers_trace_continues_on_each_worker_that_executes_the_run(serve, postgres_database):
    with Collector() as collector:
        # With the standard delay, only the flush at shutdown can deliver the first worker's spans.
        env = generic(collector) | {"WORKER_DRAIN_TIMEOUT": "0.1", "OTEL_BSP_SCHEDULE_DELAY": "600000"}
        api = serve(PROJECT, database=postgres_database, flags=["--role", "api"])
        worker = serve(PROJECT, database=postgres_database, env=env, flags=["--role", "worker"])
        run = start_hanging(api, worker, TRACEPARENT)
        worker.env |= AT_ONCE
        worker.restart()
        spans = collector.of_run(join(api, run)["run_id"], attempts=2)
    assert {span.trace_id for span in spans} == {TRACE_ID}
    assert [
        (span.attributes["graphdock.attempt"], span.attributes["graphdock.status"])
        for span in spans
        if span.parent_id == CALLERS_SPAN
    ] == [(1, "handed_over"), (2, "success")]


def test_runs_and_the_shutdown_wait_for_no_collector(serve):
    with Collector() as silent, Collector() as alive, socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        silent.answering.clear()
        env = {
            "OTEL_TARGETS": "GENERIC,PHOENIX,LANGFUSE",
            "OTEL_EXPORTER_OTLP_ENDPOINT": silent.url,
            "OTEL_EXPORTER_OTLP_TIMEOUT": "3600",
            "OTEL_BSP_MAX_QUEUE_SIZE": "16",
            "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "16",
            "PHOENIX_COLLECTOR_ENDPOINT": alive.url,
            "LANGFUSE_BASE_URL": f"http://127.0.0.1:{refusing.getsockname()[1]}",
            "LANGFUSE_PUBLIC_KEY": "pk",
            "LANGFUSE_SECRET_KEY": "sk",
        }
        server = serve(PROJECT, env=env | AT_ONCE)
        for _ in range(6):
            alive.of_run(finish(server, "agent", WEATHER)["run_id"])
        assert len(silent.posts) == 1
        assert server.stop() == 0
        assert "its last spans are dropped" in server.log


def test_iduns_block_reaches_its_providers_and_content_can_be_left_out(serve):
    with Collector() as phoenix, Collector() as langsmith:
        config = f"""
agent:
  config: {{name: helper, graph_definition: "graphs.py:agent"}}
observability:
- provider: PHOENIX
  config: {{collectorEndpoint: "{phoenix.url}", projectName: support}}
- provider: LANGSMITH
  config: {{endpoint: "{langsmith.url}", api_key: $KEY, project_name: desk, run_name: Front desk}}
"""
        hiding = {"OPENINFERENCE_HIDE_INPUTS": "true", "OPENINFERENCE_HIDE_OUTPUTS": "true"}
        server = serve(
            PROJECT, files={"config.yaml": config}, config="config.yaml", env={"KEY": "ls"} | hiding | AT_ONCE
        )
        settings = {"configurable": {"database_url": "SECRET-address"}}
        run = finish(server, "helper", WEATHER, {"x-idun-user-id": "grace"}, config=settings)
        root = phoenix.of_run(run["run_id"])[-1]
        assert (root.name, root.attributes["user.id"]) == ("Front desk", "grace")
        assert root.resource["openinference.project.name"] == "support"
        assert not any(b"Weather?" in post.body or b"It rains" in post.body for post in phoenix.posts)

        sent = eventually(
            lambda: next((post for post in langsmith.posts if b"Front desk" in post.body), None)
        )
        assert sent.headers["x-api-key"] == "ls"
        assert b'"session_name":"desk"' in sent.body and run["thread_id"].encode() in sent.body
        assert not any(b"SECRET" in post.body for post in langsmith.posts)
