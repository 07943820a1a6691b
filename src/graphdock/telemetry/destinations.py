"""Where traces go, from the variables and the `observability` key together. It imports no tracing library."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from graphdock.config.observability import Observer, Traces
from graphdock.config.settings import Settings
from graphdock.errors import ConfigError

_TRACES_PATH = "/v1/traces"
_GRPC_PORT = 4317
_LANGSMITH = {
    "api_key": "LANGSMITH_API_KEY",
    "project_name": "LANGSMITH_PROJECT",
    "endpoint": "LANGSMITH_ENDPOINT",
}
_KEYS = {
    "LANGFUSE": ("host", "public_key", "secret_key", "run_name"),
    "PHOENIX": ("collector_endpoint", "project_name", "run_name"),
    "LANGSMITH": (*_LANGSMITH, "run_name"),
}


@dataclass(frozen=True, slots=True)
class Collector:
    """A receiver of OTLP over HTTP."""

    name: str
    url: str = field(repr=False)
    headers: Mapping[str, str] | None = field(default=None, repr=False)
    """None stands for those of the standard variables."""
    project: str | None = None

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc.rpartition("@")[2]


@dataclass(slots=True)
class Destinations:
    collectors: list[Collector] = field(default_factory=list)
    console: bool = False
    langsmith: dict[str, str] = field(default_factory=dict, repr=False)
    """The variables that switch on LangChain's own tracer."""
    run_name: str | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def need_spans(self) -> bool:
        return bool(self.collectors) or self.console


def destinations_of(settings: Settings) -> Destinations:
    traces, found = settings.traces, Destinations()
    collectors = []
    for entry in settings.observability:
        if not entry.enabled:
            continue
        given = _options(entry, found.warnings)
        found.run_name = found.run_name or given.get("run_name")
        if entry.provider == "LANGSMITH":
            named = {variable: given[name] for name, variable in _LANGSMITH.items() if name in given}
            found.langsmith |= {"LANGSMITH_TRACING": "true", **named}
        elif traces.disabled:
            continue
        elif entry.provider == "LANGFUSE":
            collectors.append(_langfuse(traces, given, "https://cloud.langfuse.com"))
        else:
            collectors.append(_phoenix(traces, given))
    if traces.disabled:
        return found
    if "LANGFUSE" in traces.targets:
        collectors.append(_langfuse(traces, {}, "http://localhost:3000"))
    if "PHOENIX" in traces.targets:
        collectors.append(_phoenix(traces, {}))
    if "GENERIC" in traces.targets or "otlp" in traces.exporters:
        collectors.append(_generic(traces))
    elif (traces.otlp_endpoint or traces.otlp_traces_endpoint) and not traces.exporters:
        # Platforms set it for every process, and spans hold whole conversations.
        found.warnings.append(
            "An OTLP endpoint is set, but gets no spans. Add GENERIC to OTEL_TARGETS to send them, "
            "or set OTEL_TRACES_EXPORTER=none."
        )
    found.console = traces.console or "console" in traces.exporters
    found.collectors = [each for index, each in enumerate(collectors) if each not in collectors[:index]]
    found.warnings.extend(
        f"{each.host} looks like a gRPC port, but spans are sent over HTTP (usually 4318; Phoenix: 6006)."
        for each in found.collectors
        if urlsplit(each.url).port == _GRPC_PORT
    )
    return found


def _options(entry: Observer, warnings: list[str]) -> dict[str, str]:
    """Idun's files repeat the provider there, and leave what is not set empty."""
    known = _KEYS[entry.provider]
    given = {name: str(value).strip() for name, value in entry.config.items() if value and name != "provider"}
    warnings.extend(
        f"observability: {entry.provider} has no setting {name!r}. It has {', '.join(known)}."
        for name in given
        if name not in known
    )
    return {name: value for name, value in given.items() if name in known}


def _langfuse(traces: Traces, given: Mapping[str, str], default_host: str) -> Collector:
    public = given.get("public_key") or traces.langfuse_public_key
    secret = given.get("secret_key") or (
        traces.langfuse_secret_key and traces.langfuse_secret_key.get_secret_value()
    )
    if not (public and secret):
        raise ConfigError(
            "Traces are to go to Langfuse, but a key is missing. Set LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY, "
            "or `public_key` and `secret_key` in its `observability` entry."
        )
    host = _url(given.get("host") or traces.langfuse_url or default_host, "LANGFUSE_BASE_URL (or `host`)")
    headers = {
        "authorization": f"Basic {base64.b64encode(f'{public}:{secret}'.encode()).decode()}",
        "x-langfuse-ingestion-version": "4",
    }
    return Collector("Langfuse", f"{host.rstrip('/')}/api/public/otel{_TRACES_PATH}", headers)


def _phoenix(traces: Traces, given: Mapping[str, str]) -> Collector:
    url = _url(
        given.get("collector_endpoint") or traces.phoenix_endpoint,
        "PHOENIX_COLLECTOR_ENDPOINT (or `collector_endpoint`)",
    )
    key = traces.phoenix_api_key
    headers = {"authorization": f"Bearer {key.get_secret_value()}"} if key else {}
    return Collector(
        "Phoenix", _for_traces(url), headers, given.get("project_name") or traces.phoenix_project
    )


def _generic(traces: Traces) -> Collector:
    if traces.otlp_protocol.lower() != "http/protobuf":
        raise ConfigError(
            f"OTEL_EXPORTER_OTLP_PROTOCOL is {traces.otlp_protocol}, but spans are sent as http/protobuf only. "
            "Set that, with the collector's HTTP port (usually 4318)."
        )
    if traces.otlp_traces_endpoint:
        return Collector("OTLP", _url(traces.otlp_traces_endpoint, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"))
    url = _url(traces.otlp_endpoint or "http://localhost:4318", "OTEL_EXPORTER_OTLP_ENDPOINT")
    # To the standard the variable is a base. To Aegra, whose switch OTEL_TARGETS is, it is the whole URL.
    is_whole = "GENERIC" in traces.targets and urlsplit(url).path.strip("/")
    return Collector("OTLP", url if is_whole else _for_traces(url))


def _for_traces(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(path=parts.path.rstrip("/").removesuffix(_TRACES_PATH) + _TRACES_PATH).geturl()


def _url(url: str, setting: str) -> str:
    try:
        parts = urlsplit(url)
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable:
        raise ConfigError(f"{setting} must be a URL such as http://host:port or https://host.")
    return url
