"""What executing a graph, or reading its state, draws on."""

import copy
from dataclasses import dataclass, field
from typing import Any

from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.store.base import BaseStore

from graphdock.config.settings import Settings
from graphdock.engine.observer import Observer
from graphdock.events.hub import Hub
from graphdock.events.wakeups import Wakeups
from graphdock.project.graphs import Graphs
from graphdock.project.guards.checks import Guards
from graphdock.storage.checkpoints.saver import ThreadSaver
from graphdock.storage.database import Database


@dataclass(frozen=True, slots=True)
class Resources:
    settings: Settings
    instance_id: str
    database: Database
    serde: SerializerProtocol
    store: BaseStore
    graphs: Graphs
    hub: Hub
    wakeups: Wakeups
    guards: Guards = field(default_factory=Guards)
    observer: Observer = field(default_factory=Observer)

    def attach(self, graph: Any, saver: ThreadSaver) -> Any:
        """A copy of `graph` on the server's storage."""
        # `Pregel.copy` would drop the graph's list of classes that may be loaded.
        attached = copy.copy(graph)
        attached.checkpointer, attached.store = saver, self.store
        return attached
