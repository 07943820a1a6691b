"""The `webhooks` section. Once loaded, `headers` hold their final values."""

import base64
import re

from pydantic import SecretStr, ValidationInfo, field_validator

from graphdock.config.section import Section, environment, key
from graphdock.errors import ConfigError

_TEMPLATE = re.compile(r"\$\{\{\s*env\.(\w+)\s*\}\}")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_SHORTEST_KEY = 24


class UrlPolicy(Section):
    require_https: bool = key(True, "Refuse `http://` URLs.")
    disable_loopback: bool = key(True, "Refuse relative URLs, and loopback and private addresses.")
    allowed_domains: list[str] | None = key(None, "The only hosts allowed. `*.example.com` is any subdomain.")
    allowed_ports: list[int] | None = key(None, "The only ports allowed.")
    max_url_length: int = key(4096, "The longest URL allowed.", gt=0)


class Webhooks(Section):
    url: UrlPolicy = key(UrlPolicy, "Which URLs a run may name.")
    env_prefix: str = key("LG_WEBHOOK_", "`headers` may read only variables that start with this.")
    headers: dict[str, str] = key(
        dict, "Sent with each delivery. A value may hold `${{ env.NAME }}`.", repr=False
    )
    secret: SecretStr | None = key(None, "Signs deliveries (Standard Webhooks). `WEBHOOK_SECRET` wins.")

    @field_validator("headers")
    @classmethod
    def _fill_in_variables(cls, headers: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        prefix, variables = info.data.get("env_prefix", ""), environment(info)

        def value_of(match: re.Match[str]) -> str:
            if not match[1].startswith(prefix):
                raise ValueError(
                    f"{match[1]} does not start with {prefix}. Rename it, or change `env_prefix`"
                )
            if match[1] not in variables:
                raise ValueError(f"{match[1]} is not set. Set it, for example in .env")
            return variables[match[1]]

        filled = {name: _TEMPLATE.sub(value_of, value).strip() for name, value in headers.items()}
        for name, value in filled.items():
            if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
                raise ValueError(
                    f"{name!r} cannot be sent: a header's name is one word, and its value plain ASCII"
                )
        return filled


def signing_key(secret: SecretStr) -> bytes:
    """The key as receivers' libraries read it from a Standard Webhooks secret."""
    try:
        signing = base64.b64decode(secret.get_secret_value().removeprefix("whsec_"), validate=True)
    except ValueError:
        signing = b""
    if len(signing) < _SHORTEST_KEY:
        raise ConfigError(
            f"WEBHOOK_SECRET or webhooks.secret must be at least {_SHORTEST_KEY} bytes in base64, with or without "
            "`whsec_` before it. `openssl rand -base64 32` makes one."
        )
    return signing
