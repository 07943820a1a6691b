"""What a graph takes, for callers that fill in a JSON Schema. Its `messages` are shown as one text."""

import re
from functools import cached_property
from typing import Any

from typing_extensions import is_typeddict

from graphdock import wire
from graphdock.errors import Invalid
from graphdock.project.introspection import input_schema
from graphdock.wire import Json

_MESSAGES = {"type": "string", "description": "The message for the agent."}
_BARE = "input"
_REFERENCE = re.compile(rb'"#/\$defs/([^"/]+)')
_LONGEST_FAULT = 300


class GraphInput:
    def __init__(self, graph: Any = None) -> None:
        """Without a graph, or if its schema cannot be derived, any object will do."""
        given: Json = (graph is not None and wire.plain(input_schema(graph))) or {}
        definitions = given.pop("$defs", {})
        if "$ref" in given:
            given = dict(definitions[given["$ref"].rpartition("/")[2]])
        self._is_bare = given.get("type", "object") != "object"
        if self._is_bare:
            given = {"properties": {_BARE: given}, "required": [_BARE]}
        properties = dict(given.get("properties", {}))
        self.fields = list(properties)
        self.has_messages = "messages" in properties
        if self.has_messages:
            properties["messages"] = _MESSAGES
        shown = given | {"type": "object", "properties": properties}
        self.schema = shown | _used(definitions, shown)

        builder = getattr(graph, "builder", None)
        state = getattr(builder, "state_schema", None)
        self._is_whole_state = is_typeddict(state) and getattr(builder, "input_schema", None) is state

    @cached_property
    def encoded(self) -> wire.Encoded:
        return wire.Encoded(wire.dumps(self.schema))

    def to_input(self, arguments: Json) -> Any:
        """The graph's input. Raises if the arguments do not fit."""
        from jsonschema.exceptions import best_match

        if fault := best_match(self._validator.iter_errors(arguments)):
            place = ".".join(map(str, fault.absolute_path))
            fields = f" The fields are: {', '.join(self.fields)}." if self.fields and not place else ""
            raise Invalid(f"{place or 'input'}: {fault.message[-_LONGEST_FAULT:]}.{fields}")
        if self._is_bare:
            return arguments[_BARE]
        if self.has_messages and isinstance(text := arguments.get("messages"), str):
            return arguments | {"messages": [{"role": "user", "content": text}]}
        return arguments

    @cached_property
    def _validator(self) -> Any:
        from jsonschema import Draft202012Validator
        from referencing import Registry

        # LangGraph would drop an unknown key without a word.
        rules: Json = {"additionalProperties": not self.fields} | self.schema
        if self.has_messages:
            rules["properties"] = rules["properties"] | {"messages": {"type": ["string", "array"]}}
        if self._is_whole_state:  # it lists the keys that nodes fill in as required too
            rules["required"] = ["messages"] * self.has_messages
        return Draft202012Validator(rules, registry=Registry())  # an empty registry fetches nothing


def _used(definitions: Json, schema: Json) -> Json:
    """Only the definitions that `schema` reaches. Those of LangChain's messages are 20 kB."""
    used: Json = {}
    waiting = [schema]
    while waiting:
        for name in map(bytes.decode, _REFERENCE.findall(wire.dumps(waiting.pop()))):
            if name in definitions and name not in used:
                used[name] = definitions[name]
                waiting.append(used[name])
    return {"$defs": used} if used else {}
