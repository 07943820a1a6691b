"""Takes a run's secrets out of text, wherever the graph has copied them."""

import json
from collections.abc import Collection, Iterator
from contextvars import ContextVar
from typing import Any

from graphdock.records import Run

HIDDEN = "[hidden]"
SHORTEST = 8
"""A shorter value is a word such as `admin`, and hiding it would garble every prompt."""
_MOST_FORMS = 1000
"""With more, searching for each would stall the server, so all that could hold one is hidden."""
_USERS_PUBLIC_FIELDS = ("identity", "display_name", "permissions")

current_run: ContextVar[Run | None] = ContextVar("graphdock_run", default=None)
"""The run whose secrets a logged traceback may quote."""


class Secrets:
    def __init__(self, holder: Any, public: Collection[str] = ()) -> None:
        """Every text in the JSON value `holder` is a secret, unless it is among `public`."""
        forms = {form for text in _texts(holder) if text not in public for form in _forms(text)}
        # Longest first: one secret may be part of another.
        self._forms = sorted(forms, key=len, reverse=True)

    def hide(self, value: Any) -> Any:
        """`value` is text, a number, or a sequence of them."""
        if isinstance(value, str) and len(value) >= SHORTEST:
            if len(self._forms) > _MOST_FORMS:
                return HIDDEN
            for form in self._forms:
                value = value.replace(form, HIDDEN)
        elif isinstance(value, tuple | list):
            return [self.hide(item) for item in value]
        return value


def secrets_of(run: Run) -> Secrets:
    private = run.private
    extras = {key: value for key, value in private["user"].items() if key not in _USERS_PUBLIC_FIELDS}
    return Secrets(
        [extras, private["headers"], private["configurable"], private["context"]],
        public={run.owner, run.run_id, run.thread_id, run.graph_id, run.assistant_id},
    )


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        scheme, _, credential = value.partition(" ")
        texts = (value, credential) if scheme.lower() in ("bearer", "basic", "token") else (value,)
        yield from (text for text in texts if len(text) >= SHORTEST)
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _forms(text: str) -> set[str]:
    """A span holds text as it is, in JSON or a `repr`, and in JSON that holds either."""
    once = {text, repr(text)[1:-1], *_in_json(text)}
    return once.union(*map(_in_json, once))


def _in_json(text: str) -> set[str]:
    return {json.dumps(text, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)}
