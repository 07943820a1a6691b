"""What a request holds only because its client has not seen the thread's latest state.

A second tab, or a client whose run failed, resends messages that the thread has since replaced or dropped,
and state that it has since changed. They differ from the thread as new input does; its history tells them apart.
"""

from dataclasses import replace
from typing import Any

from graphdock import wire
from graphdock.protocols.agui import turn
from graphdock.protocols.agui.contract import Contract
from graphdock.protocols.agui.messages import reasoning_id, stored_messages, tool_calls_of
from graphdock.protocols.agui.request import ChatRequest
from graphdock.wire import Json


class Echoes:
    """Call `compare` with the thread's states, newest first, while `undecided`. An ordinary turn needs none."""

    def __init__(self, request: ChatRequest, values: Json, stored: list[Json], contract: Contract) -> None:
        self._request, self._values, self._contract = request, values, contract
        self._doubted = _doubted(request, stored)
        self._sought = set(self._doubted)
        self._stale: set[int] = set()
        self._ancestor: str | None = None
        self._answers: set[int] = set()
        """The places of the client's answers in the last ancestor of the thread's state that was compared."""
        self._mark = _mark(request, stored) if turn.state_input(request, values, contract) else None
        self._base: Json = {}
        """The state as the client last saw it."""

    @property
    def undecided(self) -> bool:
        return bool(self._sought) or self._mark is not None

    def compare(self, state: Json) -> None:
        values = wire.plain(state["values"])
        sent, stored = self._request.messages, stored_messages(values)
        held = {name: message for message in stored for name in (message["id"], reasoning_id(message["id"]))}
        calls = _calls_in(stored)
        self._stale |= {place for place in self._sought if _is_held(sent[place], held, calls)}
        self._sought -= self._stale
        if self._mark is not None and _last_spoken(stored) == sent[self._mark]["id"]:
            self._base, self._mark = values, None

        if self._ancestor in (None, state["checkpoint_id"]):
            self._ancestor = state["parent_checkpoint_id"] or ""
            # Nothing that the client got after an answer is older than the state in which that was written.
            answers = {place for place, m in enumerate(sent) if m["role"] == "assistant" and m["id"] in held}
            horizon, self._answers = min(self._answers - answers, default=len(sent)), answers
            self._sought = {place for place in self._sought if place < horizon}
            if self._mark is not None and self._mark >= horizon:
                self._mark = None

    def removed(self) -> ChatRequest:
        """The request without them."""
        sent = self._request.messages
        # Without its last message, a request must not seem to ask for the one before to be answered again.
        places = self._doubted if len(sent) - 1 in self._stale else range(len(sent))
        return replace(
            self._request,
            messages=[sent[place] for place in places if place not in self._stale],
            state={key: self._rebased(key, value) for key, value in self._request.state.items()},
        )

    def _rebased(self, key: str, sent: Any) -> Any:
        if key not in self._base or key not in self._values:
            return sent
        base, kept = self._base[key], self._values[key]
        if turn.is_same(sent, base):
            return kept
        are_lists = all(isinstance(each, list) for each in (sent, base, kept))
        if key in self._contract.reduced and are_lists and sent[: len(base)] == base:
            # A client that stopped its run may hold items from after the base.
            known = next(n for n in range(len(sent), -1, -1) if n == len(base) or sent[:n] == kept[:n])
            return kept + sent[known:]
        return sent


def _doubted(request: ChatRequest, stored: list[Json]) -> list[int]:
    """The places of the messages that would change the thread. A last one of the user's is always meant."""
    sent, calls = request.messages, _calls_in(stored)
    if not (sent and stored):
        return []
    differing = [m for m in turn.unstored_messages(request, stored) if m.get("toolCallId") not in calls]
    if all(message["id"] != sent[-1]["id"] for message in stored):
        differing += turn.edited_messages(request, stored)
    ids = {message["id"] for message in differing}
    earlier = sent[:-1] if sent[-1]["role"] == "user" else sent
    return [place for place, message in enumerate(earlier) if message["id"] in ids]


def _mark(request: ChatRequest, stored: list[Json]) -> int | None:
    """The place of the last message that the client had before this turn, if the thread has gone on from it."""
    sent = request.messages
    if sent and sent[-1]["role"] == "user":
        if any(message["id"] == sent[-1]["id"] for message in stored):
            return None
        sent = sent[:-1]
    last = _last_spoken(sent)
    if not stored or last == _last_spoken(stored):
        return None
    return next((place for place, message in enumerate(sent) if message["id"] == last), None)


def _last_spoken(messages: list[Json]) -> str | None:
    return next((m["id"] for m in reversed(messages) if m["role"] in ("user", "assistant")), None)


def _calls_in(stored: list[Json]) -> set[str]:
    return {call_id for message in stored for call_id, _, _ in tool_calls_of(message)}


def _is_held(message: Json, held: dict[str, Json], calls: set[str]) -> bool:
    if message["role"] == "tool":
        return message["toolCallId"] in calls
    kept = held.get(message["id"])
    return kept is not None and (
        message["role"] != "user" or turn.is_same_content(message["content"], kept.get("content"))
    )
