"""The `http` section."""

import re
from typing import Literal

from pydantic import field_validator

from graphdock.config.section import Section, key


class Cors(Section):
    allow_origins: list[str] | None = key(
        None, "Origins that may call. The default is `*`, or none with a regex."
    )
    allow_origin_regex: str | None = key(None, "A pattern that the whole origin must match.")
    allow_credentials: bool | None = key(
        None, "Let browsers send cookies. On by default only for a list with no `*` and no regex."
    )
    allow_methods: list[str] = key(["*"], "Methods that may be used.")
    allow_headers: list[str] = key(["*"], "Request headers that may be sent.")
    expose_headers: list[str] = key(
        ["Content-Location", "Location"], "Response headers that a page may read."
    )
    max_age: int = key(600, "Seconds for which a browser may keep a preflight answer.", ge=0)

    @property
    def origins(self) -> list[str]:
        if self.allow_origins is not None:
            return self.allow_origins
        return [] if self.allow_origin_regex else ["*"]

    @property
    def credentials(self) -> bool:
        if self.allow_credentials is not None:
            return self.allow_credentials
        return bool(self.origins) and "*" not in self.origins and not self.allow_origin_regex

    @field_validator("allow_origin_regex")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return pattern


class HeaderPatterns(Section):
    includes: list[str] = key(list, "Header names. `*` stands for any text.")
    excludes: list[str] = key(list, "Header names to leave out, whatever `includes` says.")


class Http(Section):
    app: str | None = key(None, "Your FastAPI or Starlette app, as `./file.py:name` or `pkg.mod:name`.")
    enable_custom_route_auth: bool = key(False, "Require sign-in on the routes of `app`.")
    middleware_order: Literal["middleware_first", "auth_first"] = key(
        "middleware_first", "Whether the middleware of `app` runs before or after authentication."
    )
    mount_prefix: str = key("", "Serve every route under this path.")
    cors: Cors | None = key(None, "Which web pages may call the server.")
    configurable_headers: HeaderPatterns = key(HeaderPatterns, "Request headers copied to `configurable`.")
    logging_headers: HeaderPatterns = key(HeaderPatterns, "Request headers shown in the request log.")
    disable_assistants: bool = key(False, "Remove the `/assistants` routes.")
    disable_threads: bool = key(False, "Remove the `/threads` routes.")
    disable_runs: bool = key(False, "Remove the routes of runs and crons.")
    disable_store: bool = key(False, "Remove the `/store` routes.")
    disable_mcp: bool = key(False, "Remove `/mcp`.")
    disable_a2a: bool = key(False, "Remove the `/a2a` routes.")
    disable_agui: bool = key(False, "Remove the `/agent` and `/agents` routes.")
    disable_ui: bool = key(False, "Remove `/console`.")
    disable_meta: bool = key(False, "Remove `/openapi.json`, `/docs`, `/info` and `/metrics`.")
    disable_webhooks: bool = key(False, "Deliver no webhooks. Runs that name one go ahead.")

    @field_validator("mount_prefix")
    @classmethod
    def _one_leading_slash(cls, prefix: str) -> str:
        if not re.fullmatch(r"[\w./~@-]*", prefix):
            raise ValueError("must be a plain path, such as /api")
        return f"/{prefix.strip('/')}".rstrip("/")
