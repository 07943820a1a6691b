"""Another saver's bytes, as values that ours stores without loss.

Only what our checkpointer looks into is built: messages, `Send`s and snapshots. Every other object stays the
bytes that it was, because LangGraph turns an object into plain data when its class is missing.
"""

import importlib.util
import re
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import ormsgpack
from langgraph.checkpoint.serde import jsonplus
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.types import Send

from graphdock.config.settings import Settings
from graphdock.errors import Unreadable
from graphdock.project.modules import load_module
from graphdock.storage.checkpoints.private import DeltaSnapshot
from graphdock.storage.imports.savers import Typed

_KEYS = ormsgpack.OPT_NON_STR_KEYS
_CACHE_BYTES = 16 << 20


def old_module_names(settings: Settings) -> dict[str, list[ModuleType]]:
    """The graphs' modules, by the names that they had where the checkpoints were written."""
    names: dict[str, list[ModuleType]] = {}
    for graph_id, entry in settings.graphs.items():
        module, variable = load_module(entry.path, settings.root, key=f"graphs.{graph_id}")
        aegras = f"aegra_graphs.{re.sub('[./-]', '_', graph_id)}"
        # Idun names a module after its graph's variable.
        for name in (aegras, variable, "__main__"):
            names.setdefault(name, []).append(module)
    return names


class Decoder:
    def __init__(self, serde: SerializerProtocol, old_names: Mapping[str, list[ModuleType]]) -> None:
        self.classes: set[tuple[str, str]] = set()
        """Those that the values name, after renaming."""
        self._serde = serde
        self._old_names = old_names
        # Each checkpoint repeats the messages of the one before it.
        self._messages: dict[bytes, Any] = {}
        self._cached_bytes = 0
        self._objects = 0

    def decode(self, typed: Typed) -> Any:
        kind, data = typed
        if kind == "msgpack":
            return self._unpack(data)
        if kind not in ("null", "bytes", "bytearray", "json"):
            raise Unreadable(
                f"it holds a value stored as {kind!r}. Pickled and encrypted values are not read: "
                "write them again with LangGraph's default serializer"
            )
        return self._serde.loads_typed((kind, data or b""))

    def missing_classes(self) -> list[str]:
        return sorted(f"{module}.{name}" for module, name in self.classes if not _exists(module, name))

    def _unpack(self, data: bytes) -> Any:
        return ormsgpack.unpackb(data, ext_hook=self._object, option=_KEYS)

    def _object(self, code: int, data: bytes) -> Any:
        if code == jsonplus.EXT_PYDANTIC_V2 and (message := self._messages.get(data)) is not None:
            self._objects += 1
            return message
        before = self._objects = self._objects + 1
        if code == jsonplus.EXT_DELTA_SNAPSHOT:
            return DeltaSnapshot(self._unpack(data))
        if code > jsonplus.EXT_PYDANTIC_V2:
            return ormsgpack.Ext(code, data)
        module, name, *rest = self._unpack(data)
        is_flat = self._objects == before
        if (module, name) == ("langgraph.types", "Send") and len(rest[0]) == 2:
            return Send(*rest[0])
        if is_flat and code == jsonplus.EXT_PYDANTIC_V2 and module.startswith("langchain_core.messages."):
            return self._message(code, data)
        owners = (
            old for old in self._old_names.get(module, ()) if isinstance(getattr(old, name, None), type)
        )
        renamed = next((getattr(owner, name).__module__ for owner in owners), module)
        self.classes.add((renamed, name))
        if not is_flat or renamed != module:
            data = self._serde.dumps_typed([renamed, name, *rest])[1]
        return ormsgpack.Ext(code, data)

    def _message(self, code: int, data: bytes) -> Any:
        self._cached_bytes += len(data)
        if self._cached_bytes > _CACHE_BYTES:
            self._messages, self._cached_bytes = {}, 0
        packed = ormsgpack.packb(ormsgpack.Ext(code, data))
        message = self._messages[data] = self._serde.loads_typed(("msgpack", packed))
        return message


def _exists(module: str, name: str) -> bool:
    if module in sys.modules:
        return hasattr(sys.modules[module], name)
    return importlib.util.find_spec(module.partition(".")[0]) is not None
