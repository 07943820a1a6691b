"""The `checkpointer` section."""

from typing import Literal

from graphdock.config.section import Section, key

Durability = Literal["sync", "async", "exit"]


class ThreadTtl(Section):
    strategy: Literal["delete", "keep_latest"] = key("delete", "Delete the thread, or only its history.")
    default_ttl: float = key(43_200, "Minutes that a new thread lives.", gt=0, le=10**9)
    sweep_interval_minutes: float = key(5, "Minutes between sweeps.", gt=0)
    sweep_limit: int = key(10_000, "The most threads in one sweep.", gt=0)


class Serde(Section):
    allowed_json_modules: list[list[str]] | Literal[True] | None = key(
        None, "Classes that stored JSON may name, each as the parts of its import path. `true` is any."
    )
    allowed_msgpack_modules: list[list[str]] | Literal[True] | None = key(
        True,
        "Classes that a checkpoint may name. `true` is any class of data; `null` is only LangGraph's safe list.",
    )
    pickle_fallback: bool = key(False, "Only `false` is allowed.")


class Checkpointer(Section):
    durability: Durability = key("async", "When a run's steps are saved, unless the run says otherwise.")
    ttl: ThreadTtl | None = key(None, "Expiry of threads.")
    serde: Serde = key(Serde, "Which classes stored state may load.")
    backend: Literal["default"] = key("default", "Only `default` is allowed.")
