"""What a run's models do: when the first token comes, and how many tokens each call uses."""

import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

OnCall = Callable[[str, int, int], None]
"""Takes the model's name, and the tokens in and out."""

# Unlike `callbacks` in the run's config, a hook also reaches a model that is called with callbacks of its own.
_current: ContextVar["Usage | None"] = ContextVar("graphdock_usage", default=None)
register_configure_hook(_current, inheritable=True)


class Usage(BaseCallbackHandler):
    """Hears every model call made in the context where it is built. Sync nodes call it on their threads."""

    run_inline = True
    ignore_chain = ignore_agent = ignore_retriever = ignore_retry = ignore_custom_event = True

    def __init__(self, on_call: OnCall | None) -> None:
        self.first_token_at: float | None = None
        """By `time.monotonic`. None unless a model has streamed."""
        self.input_tokens = self.output_tokens = 0
        self._on_call = on_call
        self._models: dict[UUID, str] = {}
        self._lock = threading.Lock()
        _current.set(self)

    def on_llm_start(self, *_: Any, run_id: UUID, metadata: dict[str, Any] | None = None, **__: Any) -> None:
        self._models[run_id] = str((metadata or {}).get("ls_model_name") or "unknown")

    on_chat_model_start = on_llm_start

    def on_llm_new_token(self, *_: Any, **__: Any) -> None:
        if self.first_token_at is None:
            self.first_token_at = time.monotonic()

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        model = self._models.pop(run_id, "unknown")
        # Each of a prompt's several answers repeats the usage of the whole call.
        for first in (answers[0] for answers in response.generations if answers):
            if used := getattr(getattr(first, "message", None), "usage_metadata", None):
                with self._lock:
                    self.input_tokens += used["input_tokens"]
                    self.output_tokens += used["output_tokens"]
                    if self._on_call:
                        self._on_call(model, used["input_tokens"], used["output_tokens"])
