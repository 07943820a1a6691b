"""Which classes stored state may load.

LangGraph's default calls whatever a blob names, `os.system` too. Its strict mode silently turns a class that
no schema mentions into a dict. Ours loads the kinds of class that the serializer can have written, and no other.
"""

import dataclasses
import importlib
import sys
from collections import deque
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from langgraph.checkpoint.serde import jsonplus
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.store.base import Item

from graphdock.config.settings import Settings

_DATA_BASES = (Enum, PurePath, UUID, Item, set, frozenset, deque)
_DATA_METHODS = ("model_dump", "get_secret_value", "dict", "_asdict", "isoformat", "total_seconds")


class _DataClasses:
    """The set of every `(module, name)` that is a class of plain data."""

    def __contains__(self, key: tuple[str, str]) -> bool:
        module, name = key
        if module not in sys.modules and "__main__" in module.split("."):
            return False  # importing it would run a program
        kind = getattr(importlib.import_module(module), name)
        return isinstance(kind, type) and (
            dataclasses.is_dataclass(kind)
            or issubclass(kind, _DATA_BASES)
            or any(hasattr(kind, method) for method in _DATA_METHODS)
        )


def make_serde(settings: Settings) -> JsonPlusSerializer:
    serde = settings.checkpointer.serde
    given = {name: getattr(serde, name) for name in serde.model_fields_set}
    options: dict[str, Any] = {
        name: list(map(tuple, value)) if isinstance(value, list) else value for name, value in given.items()
    }
    # Unless it is set, the list follows LANGGRAPH_STRICT_MSGPACK.
    if JsonPlusSerializer(**options)._allowed_msgpack_modules is True:
        allowed: Any = _DataClasses()
        options["__unpack_ext_hook__"] = jsonplus._create_msgpack_ext_hook(allowed)
    return JsonPlusSerializer(**options)
