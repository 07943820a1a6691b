"""What a graph takes and shows, as far as a front end is concerned."""

from dataclasses import dataclass
from typing import Any

from graphdock.protocols.agui.messages import stored_messages
from graphdock.wire import Json

CARRIED_APART = frozenset({"messages", "tools", "ag-ui", "copilotkit"})
"""State keys that AG-UI carries in fields of their own, and so not in its `state`."""


@dataclass(frozen=True, slots=True)
class Contract:
    inputs: frozenset[str] | None = None
    """The keys of the input schema. None where the graph does not say, as in the functional API."""
    outputs: frozenset[str] | None = None
    reduced: frozenset[str] = frozenset()
    """The keys that have a reducer."""
    own_input_schema: bool = False

    @classmethod
    def of(cls, graph: Any) -> "Contract":
        from langgraph.channels import EphemeralValue, LastValue, UntrackedValue

        builder = getattr(graph, "builder", None)
        if builder is None or "__root__" in builder.channels:
            return cls()
        replacing = (LastValue, EphemeralValue, UntrackedValue)
        return cls(
            inputs=frozenset(builder.schemas[builder.input_schema]),
            outputs=frozenset(builder.schemas[builder.output_schema]),
            reduced=frozenset(
                key for key, kind in builder.channels.items() if not isinstance(kind, replacing)
            ),
            own_input_schema=builder.input_schema is not builder.state_schema,
        )

    def takes(self, key: str) -> bool:
        return self.inputs is None or key in self.inputs

    @property
    def is_chat(self) -> bool:
        return self.takes("messages") and (not self.own_input_schema or len(self.inputs or ()) == 1)

    @property
    def shows_messages(self) -> bool:
        """Not if they are the graph's own: neither its input nor its output."""
        return self.takes("messages") or "messages" in (self.outputs or ())

    def shown_messages(self, values: Any) -> list[Json] | None:
        """None if the state has none to show."""
        return (
            stored_messages(values)
            if self.shows_messages and isinstance(values, dict) and "messages" in values
            else None
        )

    def shown(self, values: Any) -> Json:
        """The part of a graph's state that is the client's `state`."""
        if not isinstance(values, dict):
            return {} if values is None else {"output": values}
        return {
            key: value
            for key, value in values.items()
            if key not in CARRIED_APART
            and key != "__interrupt__"
            and (self.outputs is None or key in self.outputs)
        }
