"""Checks that several operations make of a request."""

from graphdock.auth.reserved import is_reserved
from graphdock.config.runtime import Limits
from graphdock.errors import BadRequest, Invalid
from graphdock.operations.requests import Config, Request
from graphdock.records import Page
from graphdock.wire import Json


def page_of(
    limits: Limits, limit: int, offset: int = 0, sort_by: str = "created_at", sort_order: str = "desc"
) -> Page:
    if limit > limits.page:
        raise Invalid(f"limit: at most {limits.page} is allowed. MAX_SEARCH_LIMIT sets this limit.")
    return Page(limit, offset, sort_by, sort_order == "desc")


def search_value(request: Request) -> Json:
    """What an auth handler gets for a search. A count has no page, so there its limit and offset are 0."""
    value: Json = {"limit": 0, "offset": 0} | dict(request)
    return value | {"metadata": value["metadata"] or {}}


def check_id(limits: Limits, field: str, value: str) -> str:
    if len(value) > limits.id_length:
        raise Invalid(
            f"{field}: at most {limits.id_length} characters are allowed. MAX_ID_LENGTH sets this limit."
        )
    if "\0" in value:
        raise Invalid(f"{field}: cannot contain the character U+0000.")
    return value


def mirrored(config: Config | None, context: Json | None) -> tuple[Json, Json]:
    """A config and a context that agree, without the keys that only the server sets."""
    given = {name: value for name, value in config if value is not None} if config else {}
    extra = {name: given.pop(name) for name in (config and config.model_extra) or ()}
    configurable, context = _own_keys(extra | given.pop("configurable", {})), context or {}
    if configurable and context and configurable != context:
        raise BadRequest(
            "Give either context or config.configurable, not both. Each is copied into the other."
        )
    if configurable or context:
        given["configurable"] = configurable or _own_keys(context)
    return given, context or configurable


def mirror_changes(before: tuple[Json, Json], config: Json, context: Json) -> tuple[Json, Json]:
    """What an auth handler changed in `configurable` or the context goes into both: a graph may read either.

    `before` holds copies of those two as the handler got them.
    """
    configurable = config.get("configurable") or {}
    changed: Json = {}
    removed: set[str] = set()
    for old, new in zip(before, (configurable, context), strict=True):
        changed |= {name: value for name, value in new.items() if name not in old or old[name] is not value}
        removed |= old.keys() - new.keys()
    if not (changed or removed):
        return config, context
    configurable, context = (
        {name: value for name, value in settings.items() if name not in removed} | changed
        for settings in (configurable, context)
    )
    return config | {"configurable": _own_keys(configurable)}, context


def _own_keys(settings: Json) -> Json:
    return {name: value for name, value in settings.items() if not is_reserved(name)}
