"""The `auth` section. It is on when it names a handler, API keys or an OIDC issuer."""

from typing import Any, Literal, Self

from pydantic import SecretStr, ValidationInfo, model_validator
from pydantic.json_schema import SkipJsonSchema

from graphdock.config import section
from graphdock.config.section import REQUIRED, Section, environment, key


class ApiKey(Section):
    identity: str = key(REQUIRED, "The user that this key signs in.", min_length=1)
    env: str = key(REQUIRED, "The environment variable that holds the key.", min_length=1)
    permissions: list[str] = key(list, "The user's permissions.")
    key: SkipJsonSchema[SecretStr] = section.key(SecretStr(""), "")

    @model_validator(mode="before")
    @classmethod
    def _read_the_key(cls, data: Any, info: ValidationInfo) -> Any:
        if not isinstance(data, dict) or not isinstance(data.get("env"), str):
            return data
        if not (value := environment(info).get(data["env"], "").strip()):
            # Not quoted: someone who mistakes `env` for the place of the key has put a secret there.
            raise ValueError(
                "the variable that `env` names is not set. Put the key in it, for example in .env"
            )
        return {**data, "key": value}


class Oidc(Section):
    issuer: str = key(REQUIRED, "The issuer's URL. Its keys are found by discovery.", pattern=r"^https?://")
    audience: str | list[str] = key(REQUIRED, "A token must be meant for this audience, or one of these.")
    allowed_domains: list[str] = key(list, "Admit only emails of these domains, and `allowed_emails`.")
    allowed_emails: list[str] = key(list, "Admit only these emails, and `allowed_domains`.")


class AuthCache(Section):
    cache_keys: list[str] = key(REQUIRED, "The headers whose values identify a credential.", min_length=1)
    ttl_seconds: float = key(60, "How long a result of the handler is reused.", gt=0)
    max_size: int = key(1000, "How many results are kept.", gt=0)


class UserLimits(Section):
    active_runs: int | None = key(None, "Pending and running runs that one user may have.", gt=0)
    requests_per_minute: int | None = key(None, "Requests that one user may send to an instance.", gt=0)


class Auth(Section):
    path: str | None = key(
        None, "A `langgraph_sdk.Auth`, as `./file.py:name` or `pkg.mod:name`.", min_length=1
    )
    api_keys: list[ApiKey] = key(list, "Keys that sign in with no code.")
    oidc: Oidc | None = key(None, "Accept bearer tokens of an OpenID Connect issuer.")
    scope: Literal["owner", "handlers"] = key(
        "owner",
        "`owner`: handlers only narrow what a user owns. `handlers`: a handler's answer is final. "
        "The default is `handlers` in a file named `langgraph.json`.",
    )
    disable_studio_auth: bool = key(False, "Make Studio sign in like anyone else, under `dev` too.")
    cache: AuthCache | None = key(None, "Reuse the results of the `authenticate` handler.")
    openapi: dict[str, Any] = key(dict, "`securitySchemes`, `security` and `paths` for the OpenAPI document.")
    limits: UserLimits = key(UserLimits, "Limits on each user. Beyond them the answer is 429.")

    @property
    def enabled(self) -> bool:
        return bool(self.path or self.api_keys or self.oidc)

    @model_validator(mode="after")
    def _has_a_way_to_sign_in(self) -> Self:
        if not self.enabled and self.model_fields_set & {"api_keys", "cache", "scope"}:
            raise ValueError("it names no way to sign in. Add `path`, `api_keys` or `oidc`, or remove `auth`")
        return self
