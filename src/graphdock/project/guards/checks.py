"""The configured guards. One that cannot be set up stops the start, and one that fails lets nothing pass."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import structlog

from graphdock import wire
from graphdock.config.guardrails import Guard
from graphdock.config.settings import Settings
from graphdock.errors import ConfigError, Refused, Unavailable
from graphdock.project.guards import judge, pii
from graphdock.project.guards.texts import Text, texts_in
from graphdock.project.guards.words import WordList
from graphdock.project.modules import load_object

log = structlog.get_logger(__name__)

_INLINE_CHARACTERS = 50_000

Test = Callable[[list[str], list[str]], Awaitable[bool | str]]
"""From texts and their sources to whether they are rejected, or to the message that rejects them."""


class GuardRejected(Refused):
    """A guard found fault with a text. The message is the guard's own, and never quotes the text."""

    def __init__(self, message: str) -> None:
        super().__init__(message, status=429)


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    message: str
    test: Test
    reads_everything: bool
    asks_a_model: bool = False


@dataclass(frozen=True, slots=True)
class Guards:
    input: Sequence[Check] = ()
    output: Sequence[Check] = ()

    async def check_input(self, values: Any, command: Any = None) -> None:
        """Raise `GuardRejected` if a client may not send this input or state update, or this command."""
        if not self.input:
            return
        values, command = wire.plain(values), wire.plain(command) or {}
        update = command.get("update")
        texts = [
            *_texts_of_input(values),
            *_texts_of_input(dict(update) if isinstance(update, list) else update),
            *texts_in(command.get("resume"), "user"),
        ]
        targets = command.get("goto")
        for target in targets if isinstance(targets, list) else [targets]:
            texts += _texts_of_input(target.get("input")) if isinstance(target, dict) else ()
        await enforce(self.input, texts, "user")


def _texts_of_input(values: Any) -> list[Text]:
    """Without messages, every string is the user's word. `add_messages` takes a bare string for that too."""
    if not (isinstance(values, dict) and "messages" in values):
        return list(texts_in(values, "user"))
    return [*texts_in(values["messages"], "user"), *texts_in({**values, "messages": None})]


async def enforce(
    checks: Sequence[Check], texts: Iterable[Text], speaker: str, sources: Iterable[str] = ()
) -> None:
    texts, sources = list(dict.fromkeys(texts)), list(sources)
    everything = [text.value for text in texts]
    spoken = [text.value for text in texts if text.speaker == speaker]

    async def verdict(check: Check) -> Exception | None:
        if not (read := everything if check.reads_everything else spoken):
            return None
        try:
            outcome = await check.test(read, sources)
        except Exception:
            log.exception("A guard failed.", guard=check.name)
            return Unavailable(f"The guard {check.name} could not check the text. The server's log says why.")
        if outcome:
            log.info("A guard rejected a text.", guard=check.name)
            return GuardRejected(outcome if isinstance(outcome, str) else check.message)
        return None

    # Models come last, so that they neither cost money for, nor see, what a pattern rejects.
    for check in checks:
        if not check.asks_a_model and (failure := await verdict(check)):
            raise failure
    for failure in await asyncio.gather(*(verdict(check) for check in checks if check.asks_a_model)):
        if failure:
            raise failure


def load_guards(settings: Settings) -> Guards:
    @cache
    def model_named(spec: str) -> Any:
        return judge.load_model(spec, settings.root, "guardrails.model")

    def checks_of(side: str) -> list[Check]:
        checks = []
        for index, guard in enumerate(getattr(settings.guardrails, side)):
            key = f"guardrails.{side}[{index}]"
            if guard.config_id == "rag_hallucination" and side == "input":
                raise ConfigError(f"{key}: `rag_hallucination` judges answers. Move it to `output`.")
            checks += _checks(guard, key, settings, model_named)
        return checks

    return Guards(checks_of("input"), checks_of("output"))


def _checks(guard: Guard, key: str, settings: Settings, shared_model: Callable[[str], Any]) -> list[Check]:
    name = f"{key} ({guard.name or guard.config_id})"
    message = guard.reject_message or f"The text was rejected by the guard {guard.name or guard.config_id}."

    def local(test: Test) -> Check:
        return Check(name, message, test, reads_everything=guard.checks != "messages")

    def judged() -> Check:
        if guard.model:
            model = judge.load_model(guard.model, settings.root, f"{key}.model")
        elif settings.guardrails.model:
            model = shared_model(settings.guardrails.model)
        else:
            raise ConfigError(
                f"{name} asks a chat model, and none is named. Set `guardrails.model`, "
                "for example to `openai:gpt-4o-mini`."
            )
        return Check(name, message, _asking(model, guard), guard.checks == "everything", asks_a_model=True)

    if guard.config_id in ("ban_list", "competition_check"):
        return [local(_matching([WordList(guard.banned_words or guard.competitors).found_in]))]
    if guard.config_id == "custom":
        return [local(_calling(load_object(guard.path or "", settings.root, key=f"{key}.path"), key))]
    if guard.config_id != "detect_pii":
        return [judged()]
    entities = [_entity(written, key) for written in guard.pii_entities]
    checks = [local(_matching([entity.found_in for entity in entities]))]
    if pii.LOCATION in entities:
        if guard.model or settings.guardrails.model:
            return [*checks, judged()]
        log.warning(
            f"{name} finds street addresses and coordinates. Set `guardrails.model` for names of places."
        )
    return checks


def _entity(written: str, key: str) -> pii.Entity:
    entity = pii.entity_named(written)
    if entity is None:
        raise ConfigError(
            f"{key}.pii_entities: no pattern finds {written!r}. Choose from {', '.join(pii.ENTITIES)}, "
            "or describe it in a `custom_llm` guard."
        )
    return entity


def _matching(finders: list[Callable[[str], bool]]) -> Test:
    def search(texts: list[str]) -> bool:
        return any(found_in(text) for found_in in finders for text in texts)

    async def test(texts: list[str], sources: list[str]) -> bool:
        return (
            search(texts)
            if sum(map(len, texts)) < _INLINE_CHARACTERS
            else await asyncio.to_thread(search, texts)
        )

    return test


def _asking(model: Any, guard: Guard) -> Test:
    rule, needs_sources = judge.rule_of(guard), guard.config_id == "rag_hallucination"

    async def test(texts: list[str], sources: list[str]) -> bool:
        score = await judge.score(model, rule, "\n\n".join(texts), sources if needs_sources else None)
        return score > 0 and score >= guard.threshold

    return test


def _calling(function: Any, key: str) -> Test:
    try:
        inspect.signature(function).bind("text")
    except (TypeError, ValueError):
        raise ConfigError(f"{key}.path must name a function that takes one argument, the text.") from None
    is_async = inspect.iscoroutinefunction(function)

    async def test(texts: list[str], sources: list[str]) -> bool | str:
        for text in texts:
            answer = function(text) if is_async else await asyncio.to_thread(function, text)
            answer = await answer if inspect.isawaitable(answer) else answer
            if answer is not None and answer is not True:
                if not isinstance(answer, str | bool):
                    raise TypeError(f"A guard returns True, None, False or a message, not {type(answer)}.")
                return answer or True
        return False

    return test
