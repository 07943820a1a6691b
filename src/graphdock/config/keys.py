"""A config file's document to its checked keys. No slip in it may leave a protection silently off."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from graphdock.config.document import Unknown, expand, is_off, is_yaml, look_up, respell, validated
from graphdock.config.file import PASSED_OVER, REFUSED, ConfigFile
from graphdock.config.idun import REFUSED_IN_IDUN, IdunFile, IdunKeys, as_config_file, with_braces
from graphdock.config.section import folded
from graphdock.errors import ConfigError

_EXPANDED_IN_JSON = ("auth", "guardrails", "mcp_servers", "observability", "prompts", "webhooks")
_NEVER_EXPANDED = ("dockerfile_lines", "env")


def read_keys(
    document: dict[str, Any], path: Path, variables: Mapping[str, str], warnings: list[str]
) -> tuple[ConfigFile, IdunKeys | None]:
    """The ordinary keys and, for Idun's file, its own."""
    source = str(path)
    _refuse_the_unsupported(document, source)
    is_idun = is_yaml(path) and (
        look_up(document, "agent") is not None or look_up(document, "graphs") is None
    )
    quiet = {folded(name) for name in (*PASSED_OVER, *REFUSED)}
    known = {name: value for name, value in document.items() if folded(str(name)) not in quiet}
    unknown: list[Unknown] = []
    data = respell(IdunFile if is_idun else ConfigFile, known, source, unknown)
    if is_idun:
        for holder in (data, look_up(data, "agent.config")):
            if look_up(holder, "observability"):
                holder["observability"] = with_braces(holder["observability"])
    for name in data:
        if name not in _NEVER_EXPANDED and (is_yaml(path) or name in _EXPANDED_IN_JSON):
            # A prompt may well hold `${...}` that is meant for its reader.
            data[name] = expand(data[name], variables, source, name, strict=name != "prompts")
    try:
        idun = validated(IdunKeys, data, variables, source) if is_idun else None
        file = validated(ConfigFile, as_config_file(data, idun) if idun else data, variables, source)
    except ConfigError as error:
        # A required key is most often missing because it is misspelled.
        raise ConfigError("\n".join(map(str, [error, *unknown]))) from None
    for key in () if file.auth.enabled else unknown:
        if key.path.startswith("auth.") or (key.is_object and key.nearest in ("auth", "sso")):
            raise ConfigError(
                f"{key} As it stands the server would be open to anyone, so correct or remove it."
            )
    warnings.extend(map(str, unknown))
    return file, idun


def _refuse_the_unsupported(document: dict[str, Any], source: str) -> None:
    for name, reason in (REFUSED | REFUSED_IN_IDUN).items():
        if (value := look_up(document, name)) and not is_off(value):
            raise ConfigError(f"{source}: {name} is not supported. {reason}")
