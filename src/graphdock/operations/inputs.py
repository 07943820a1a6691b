"""What assistants take as input. A fixed graph is asked once; a factory may answer each caller differently."""

from collections.abc import Sequence

import structlog

from graphdock import wire
from graphdock.auth.caller import Caller
from graphdock.engine.resources import Resources
from graphdock.errors import GraphdockError
from graphdock.operations.assistants import Assistants
from graphdock.project.inputs import GraphInput
from graphdock.records import Assistant

log = structlog.get_logger(__name__)


class Inputs:
    def __init__(self, resources: Resources, assistants: Assistants) -> None:
        self._graphs = resources.graphs
        self._assistants = assistants
        self._fixed: dict[str, GraphInput] = {}

    async def of(self, caller: Caller, assistant: Assistant) -> GraphInput:
        """For an assistant that the caller has fetched."""
        if known := self._fixed.get(assistant.graph_id):
            return known
        async with self._assistants.graph_of(caller, assistant) as graph:
            found = GraphInput(graph)
        if not self._graphs.is_factory(assistant.graph_id):
            self._fixed[assistant.graph_id] = found
        return found

    async def of_each(self, caller: Caller, assistants: Sequence[Assistant]) -> list[GraphInput]:
        """A factory is called once for each set of settings. One that fails does not fail the others."""
        keys = [(each.graph_id, wire.dumps((each.config, each.context))) for each in assistants]
        found: dict[tuple[str, bytes], GraphInput] = {}
        for key, assistant in dict(zip(keys, assistants, strict=True)).items():
            try:
                found[key] = await self.of(caller, assistant)
            except GraphdockError as error:
                log.warning(
                    "An assistant has no schema", assistant_id=assistant.assistant_id, cause=str(error)
                )
                found[key] = GraphInput()
        return [found[key] for key in keys]
