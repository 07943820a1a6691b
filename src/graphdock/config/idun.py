"""Idun Engine's `config.yaml`, as the keys of an ordinary config file plus those that only it has."""

import re
from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from graphdock.config.file import ConfigFile
from graphdock.config.section import REQUIRED, Section, key


class IdunCheckpointer(Section):
    type: Literal["memory", "sqlite", "postgres"] = key(
        REQUIRED, "`memory` forgets everything when the server stops."
    )
    db_url: str = key(
        "",
        "A PostgreSQL URL, or `sqlite:///chat.db`. Idun's file is left alone: graphdock's is "
        "`chat.graphdock.db`.",
        repr=False,
    )

    @model_validator(mode="after")
    def _url_fits_the_type(self) -> Self:
        example = {"sqlite": "sqlite:///chat.db", "postgres": "postgresql://user:password@host/name"}
        if self.type in example and not self.db_url.lower().startswith(self.type):
            raise ValueError(f"the type `{self.type}` needs a `db_url` such as {example[self.type]}")
        return self


class OldObserver(Section):
    provider: str = key("", "As `observability[].provider`.")
    enabled: bool = key(False, "As `observability[].enabled`.")
    options: dict[str, Any] = key(dict, "As `observability[].config`.", repr=False)


class AgentConfig(Section):
    name: str = key(REQUIRED, "The agent's name, which is also its graph's id.", min_length=1)
    graph_definition: str = key(REQUIRED, "`file.py:name`, `file:name` or `pkg.mod:name`.", min_length=1)
    checkpointer: IdunCheckpointer | None = key(None, "The database. A PostgreSQL `DATABASE_URL` wins.")
    observability: OldObserver | None = key(None, "The older form of `observability`.")


class Agent(Section):
    type: Literal["LANGGRAPH"] = key("LANGGRAPH", "The agent's framework.")
    config: AgentConfig = key(REQUIRED, "The agent.")

    @field_validator("type", mode="before")
    @classmethod
    def _is_langgraph(cls, kind: Any) -> Any:
        if str(kind).strip().upper() != "LANGGRAPH":
            raise ValueError(
                f"graphdock serves LangGraph agents only, and this one is {kind}. Keep it on Idun"
            )
        return kind


class Api(Section):
    port: int = key(8000, "The port, unless `--port` or `PORT` gives one.", ge=0, lt=65536)


class IdunServer(Section):
    api: Api = key(Api, "The HTTP server.")


class Sso(Section):
    enabled: bool = key(True, "Whether sign-in is required.")
    issuer: str = key("", "As `auth.oidc.issuer`.")
    client_id: str = key("", "The audience, unless `audience` gives one.")
    audience: str = key("", "As `auth.oidc.audience`.")
    allowed_domains: list[str] = key(list, "As `auth.oidc.allowed_domains`.")
    allowed_emails: list[str] = key(list, "As `auth.oidc.allowed_emails`.")

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.enabled and not (re.match("https?://", self.issuer) and (self.audience or self.client_id)):
            raise ValueError("needs an `issuer` URL, and `client_id` or `audience`")
        return self


class Integration(Section):
    provider: str = key("", "The chat service.")
    enabled: bool = key(True, "Only `false` is allowed.")
    config: dict[str, Any] = key(dict, "The service's own settings.", repr=False)

    @model_validator(mode="after")
    def _is_off(self) -> Self:
        if self.enabled:
            raise ValueError(
                f"graphdock has no chat integrations, so {self.provider or 'this one'} would get no answers. "
                "Remove the entry, or set `enabled: false`"
            )
        return self


class IdunKeys(Section):
    agent: Agent = key(REQUIRED, "The one agent of the file.")
    server: IdunServer = key(IdunServer, "The server.")
    sso: Sso | None = key(None, "Sign-in with OpenID Connect. It becomes `auth.oidc`.")
    integrations: list[Integration] = key(list, "Chat integrations, which graphdock does not have.")


class IdunFile(ConfigFile, IdunKeys):
    """The keys that such a file may have: its own, and all those of `aegra.json`."""


REFUSED_IN_IDUN = {
    "agent.config.store": "graphdock gives every graph its own store. Remove the key; the top-level "
    "`store` sets it up."
}


def as_config_file(document: dict[str, Any], idun: IdunKeys) -> dict[str, Any]:
    """The ordinary keys of `document`, with what its Idun keys stand for."""
    agent, sso = idun.agent.config, idun.sso
    result = {"name": agent.name} | {
        name: document[name] for name in document.keys() - IdunKeys.model_fields.keys()
    }
    result["graphs"] = _merged({agent.name: agent.graph_definition}, result.get("graphs", {}))
    if sso and sso.enabled:
        oidc = sso.model_dump(include={"issuer", "allowed_domains", "allowed_emails"})
        result["auth"] = _merged(
            {"oidc": oidc | {"audience": sso.audience or sso.client_id}}, result.get("auth", {})
        )
    observers = result.get("observability", [])
    if isinstance(observers, list):
        if (old := agent.observability) and old.enabled:
            observers = [*observers, {"provider": old.provider, "config": old.options}]
        result["observability"] = observers
    return result


def with_braces(value: Any) -> Any:
    """Idun also reads a whole value `$NAME` as a variable, in the settings of observability."""
    if isinstance(value, dict):
        return {name: with_braces(item) for name, item in value.items()}
    if isinstance(value, list):
        return [with_braces(item) for item in value]
    return re.sub(r"^\$([A-Za-z_]\w*)$", r"${\1}", value) if isinstance(value, str) else value


def _merged(implied: dict[str, Any], written: Any) -> Any:
    # A value of the wrong type is left for validation to report.
    return implied | written if isinstance(written, dict) else written
