"""The keys of a run's `configurable` that only the server sets, whatever a body or a header says."""

_NAMES = frozenset(
    {
        "thread_id",
        "run_id",
        "assistant_id",
        "graph_id",
        "checkpoint_id",
        "checkpoint_ns",
        "checkpoint_map",
        "callbacks",
    }
)
_PREFIXES = ("__pregel", "langgraph_auth_", "langgraph_request_id")


def is_reserved(name: str) -> bool:
    return name in _NAMES or name.startswith(_PREFIXES)
