"""Logs, traces and metrics: their variables, and the entries of the `observability` key."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, SecretStr, field_validator, model_validator

from graphdock.config.section import Section, Variables, key, variable


def _split(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


class Logs(Variables):
    level: Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"] = variable(
        "INFO", "LOG_LEVEL", "The lowest level that is logged."
    )
    format: Literal["text", "json"] | None = variable(
        None, "LOG_FORMAT", "Without it or `ENV_MODE`: text under `dev` or on a terminal, else JSON."
    )
    mode: str | None = variable(
        None, "ENV_MODE", "`LOCAL` and `DEVELOPMENT` log text; anything else logs JSON."
    )
    verbosity: Literal["verbose", "standard"] = variable(
        "verbose",
        "LOG_VERBOSITY",
        "`standard`, the default under `dev`, leaves the logger's name and the request id out of text logs.",
    )
    exclude_paths: Annotated[list[str], BeforeValidator(_split)] = variable(
        list, "LOG_EXCLUDE_PATHS", "Comma-separated path prefixes whose successful requests are not logged."
    )

    @field_validator("level", mode="before")
    @classmethod
    def _short_names(cls, level: Any) -> Any:
        return {"WARN": "WARNING", "TRACE": "DEBUG", "FATAL": "CRITICAL"}.get(str(level).upper(), level)


class Traces(Variables):
    targets: list[Literal["LANGFUSE", "PHOENIX", "GENERIC"]] = variable(
        list, "OTEL_TARGETS", "Comma-separated `LANGFUSE`, `PHOENIX`, `GENERIC`. Each gets every span."
    )
    exporters: list[Literal["otlp", "console", "none"]] = variable(
        list,
        "OTEL_TRACES_EXPORTER",
        "The standard switch: `otlp` adds `GENERIC`, and `console` prints spans.",
    )
    disabled: bool = variable(False, "OTEL_SDK_DISABLED", "Send no spans, whatever else is set.")
    service_name: str | None = variable(
        None, "OTEL_SERVICE_NAME", "The service's name in traces. Without it, `graphdock`."
    )
    console: bool = variable(False, "OTEL_CONSOLE_EXPORT", "Also print spans.")
    otlp_endpoint: str | None = variable(
        None, "OTEL_EXPORTER_OTLP_ENDPOINT", "The `GENERIC` collector.", repr=False
    )
    otlp_traces_endpoint: str | None = variable(
        None,
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
        "Replaces it with a URL that is used as it is.",
        repr=False,
    )
    otlp_headers: SecretStr | None = variable(
        None, "OTEL_EXPORTER_OTLP_TRACES_HEADERS OTEL_EXPORTER_OTLP_HEADERS", "Its headers, as `k=v,k=v`."
    )
    otlp_protocol: str = variable(
        "http/protobuf",
        "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL OTEL_EXPORTER_OTLP_PROTOCOL",
        "`GENERIC` refuses any other.",
    )
    langfuse_url: str | None = variable(
        None, "LANGFUSE_BASE_URL LANGFUSE_HOST", "Langfuse's address. Without it, `http://localhost:3000`."
    )
    langfuse_public_key: str | None = variable(None, "LANGFUSE_PUBLIC_KEY", "Langfuse's public key.")
    langfuse_secret_key: SecretStr | None = variable(None, "LANGFUSE_SECRET_KEY", "Langfuse's secret key.")
    phoenix_endpoint: str = variable(
        "http://127.0.0.1:6006/v1/traces", "PHOENIX_COLLECTOR_ENDPOINT", "Phoenix's collector."
    )
    phoenix_api_key: SecretStr | None = variable(None, "PHOENIX_API_KEY", "Phoenix's key.")
    phoenix_project: str | None = variable(None, "PHOENIX_PROJECT_NAME", "The project in Phoenix.")

    @field_validator("targets", mode="before")
    @classmethod
    def _canonical_names(cls, targets: Any) -> Any:
        names = (name.upper() for name in _split(targets))
        return list(dict.fromkeys("GENERIC" if name in ("OTLP", "DEFAULT") else name for name in names))

    @field_validator("exporters", mode="before")
    @classmethod
    def _lower_case(cls, exporters: Any) -> Any:
        return [name.lower() for name in _split(exporters)]


class Metrics(Variables):
    enabled: bool = variable(False, "ENABLE_PROMETHEUS_METRICS", "Serve `/metrics`.")


_NOT_SERVED = {
    "GCP_TRACE": "graphdock has no client for Google Cloud Trace. Remove the entry, and set OTEL_TARGETS=GENERIC "
    "with an OpenTelemetry Collector that exports to Google Cloud",
    "GCP_LOGGING": "graphdock ships no logs to Google Cloud Logging. Remove the entry: it writes JSON lines to "
    "standard error, which Cloud Run and GKE collect",
}


class Observer(Section):
    provider: Literal["LANGFUSE", "LANGSMITH", "PHOENIX", "GCP_TRACE", "GCP_LOGGING"] = key(
        "LANGFUSE", "Where traces go. The two of Google Cloud stop the start, unless they are disabled."
    )
    enabled: bool = key(True, "Whether this entry counts.")
    config: dict[str, Any] = key(
        dict, "The provider's own settings; see [Observability](observability.md).", repr=False
    )

    @field_validator("config")
    @classmethod
    def _snake_case(cls, config: dict[str, Any]) -> dict[str, Any]:
        from pydantic.alias_generators import to_snake

        return {to_snake(name): value for name, value in config.items()}

    @model_validator(mode="after")
    def _is_served(self) -> Self:
        if self.enabled and self.provider in _NOT_SERVED:
            raise ValueError(_NOT_SERVED[self.provider])
        return self
