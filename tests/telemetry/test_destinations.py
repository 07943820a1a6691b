import json
import re

import pytest

from graphdock.config.load import load_settings
from graphdock.errors import ConfigError
from graphdock.telemetry.destinations import destinations_of
from tests.support import ROOT

GENERIC, STANDARD = {"OTEL_TARGETS": "GENERIC"}, {"OTEL_TRACES_EXPORTER": "OTLP"}
ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT"
KEYS = {"LANGFUSE_PUBLIC_KEY": "pk", "LANGFUSE_SECRET_KEY": "sk"}


@pytest.fixture
def plan(tmp_path):
    def read(environ, *entries):
        (tmp_path / "aegra.json").write_text(json.dumps({"graphs": {}, "observability": entries}))
        return destinations_of(load_settings(tmp_path, environ=dict(environ)))

    return read


@pytest.mark.parametrize(
    ("environ", "url"),
    [
        (STANDARD, "http://localhost:4318/v1/traces"),
        (GENERIC | {ENDPOINT: "http://c:4318/"}, "http://c:4318/v1/traces"),
        (GENERIC | {ENDPOINT: "http://c/ingest"}, "http://c/ingest"),
        (STANDARD | {ENDPOINT: "http://c/ingest"}, "http://c/ingest/v1/traces"),
        (STANDARD | {ENDPOINT: "http://c/v1/traces"}, "http://c/v1/traces"),
        (STANDARD | {ENDPOINT: "http://c", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://d"}, "http://d"),
        ({"OTEL_TARGETS": "LANGFUSE"} | KEYS, "http://localhost:3000/api/public/otel/v1/traces"),
        ({"OTEL_TARGETS": "PHOENIX"}, "http://127.0.0.1:6006/v1/traces"),
        (
            {"OTEL_TARGETS": "PHOENIX", "PHOENIX_COLLECTOR_ENDPOINT": "https://p/s/a"},
            "https://p/s/a/v1/traces",
        ),
    ],
)
def test_an_address_means_what_its_users_expect(plan, environ, url):
    assert [collector.url for collector in plan(environ).collectors] == [url]


def test_an_endpoint_alone_gets_no_spans_and_the_start_says_so(plan):
    found = plan({ENDPOINT: "http://c"})
    assert not found.need_spans and "OTEL_TARGETS" in found.warnings[0]
    assert not plan({ENDPOINT: "http://c", "OTEL_TRACES_EXPORTER": "none"}).warnings


def test_the_standard_switches_count(plan):
    assert plan({"OTEL_TRACES_EXPORTER": "console"}).console and plan({"OTEL_CONSOLE_EXPORT": "1"}).console
    assert not plan(GENERIC | {"OTEL_SDK_DISABLED": "true"}, {"provider": "PHOENIX"}).need_spans


def test_a_collector_that_is_named_twice_gets_each_span_once(plan):
    assert len(plan({"OTEL_TARGETS": "PHOENIX"}, {"provider": "PHOENIX"}).collectors) == 1


def test_an_entry_falls_back_on_variables_and_reports_a_misspelt_setting(plan):
    found = plan(KEYS, {"provider": "LANGFUSE", "config": {"provider": "LANGFUSE", "host": "", "hots": "x"}})
    assert found.collectors[0].host == "cloud.langfuse.com"
    assert ["'hots'" in warning for warning in found.warnings] == [True]


@pytest.mark.parametrize(
    ("environ", "entries", "reason"),
    [
        ({"OTEL_TARGETS": "ZIPKIN"}, [], "OTEL_TARGETS"),
        ({"OTEL_TRACES_EXPORTER": "zipkin"}, [], "OTEL_TRACES_EXPORTER"),
        ({"OTEL_TARGETS": "LANGFUSE"}, [], "LANGFUSE_SECRET_KEY"),
        (GENERIC | {ENDPOINT: "collector:4318"}, [], f"{ENDPOINT} must be a URL"),
        (GENERIC | {ENDPOINT: "http://collector:port"}, [], f"{ENDPOINT} must be a URL"),
        (GENERIC | {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, [], "http/protobuf only"),
        ({}, [{"provider": "GCP_TRACE"}], "no client for Google Cloud Trace"),
        ({}, [{"provider": "gcp_logging"}], "JSON lines to standard error"),
    ],
)
def test_what_cannot_be_honoured_stops_the_start_with_the_reason(plan, environ, entries, reason):
    with pytest.raises(ConfigError, match=reason):
        plan(environ, *entries)


def test_a_disabled_entry_counts_for_nothing(plan):
    found = plan(
        {}, *({"provider": name, "enabled": False} for name in ("GCP_TRACE", "LANGSMITH", "PHOENIX"))
    )
    assert not (found.need_spans or found.langsmith)


def test_the_manuals_examples_name_their_collectors(tmp_path):
    manual = (ROOT / "docs/observability.md").read_text()
    (tmp_path / ".env").write_text(re.search(r"```dotenv\n(.*?)```", manual, re.DOTALL)[1])
    agent = "agent: {config: {name: a, graph_definition: 'a.py:graph'}}\n"
    (tmp_path / "config.yaml").write_text(agent + re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1])
    found = destinations_of(load_settings(tmp_path, environ={}))
    assert [collector.name for collector in found.collectors] == ["Langfuse", "Phoenix"]
    assert not found.warnings
