"""What every group of settings shares. A group is frozen, and an error about it never quotes a secret."""

from collections.abc import Mapping
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationInfo, field_validator

REQUIRED: Any = ...


class Section(BaseModel):
    """A group of keys in the config file. Declare each with `key`; the manual and the schema follow."""

    model_config = ConfigDict(
        frozen=True,
        populate_by_name=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @field_validator("*", mode="before")
    @classmethod
    def _choice_in_any_case(cls, value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, str) or info.field_name not in cls.model_fields:
            return value
        for kind in alternatives(cls.model_fields[info.field_name].annotation):
            for choice in get_args(kind) if get_origin(kind) is Literal else ():
                if isinstance(choice, str) and folded(choice) == folded(value):
                    return choice
        return value


class Variables(Section):
    """A group of environment variables. Declare each with `variable`."""


def key(default: Any, meaning: str, **rules: Any) -> Any:
    """A key of the config file. A callable default is a factory; `rules` are those of pydantic's `Field`."""
    if callable(default):
        return Field(default_factory=default, description=meaning, **rules)
    return Field(default, description=meaning, **rules)


def variable(default: Any, names: str, meaning: str, **rules: Any) -> Any:
    """An environment variable. Of several space-separated `names`, the first that is set counts."""
    return key(default, meaning, validation_alias=AliasChoices(*names.split()), **rules)


def environment(info: ValidationInfo) -> Mapping[str, str]:
    """The variables that the settings are being read from, for a validator."""
    return info.context or {}


def folded(name: str) -> str:
    """`name` so that `mcpServers`, `MCP_SERVERS` and `mcp-servers` are all the same."""
    return name.strip().replace("_", "").replace("-", "").casefold()


def alternatives(annotation: Any) -> list[Any]:
    """The members of a union, or else the type itself."""
    if get_origin(annotation) is Annotated:
        return alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [kind for member in get_args(annotation) for kind in alternatives(member)]
    return [annotation]


def is_section(kind: Any) -> bool:
    return get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, Section)
