"""The `guardrails` section."""

from typing import Any, Literal, Self

from pydantic import SecretStr, model_validator

from graphdock.config.section import REQUIRED, Section, key

GuardId = Literal[
    "ban_list",
    "detect_pii",
    "competition_check",
    "correct_language",
    "restrict_to_topic",
    "bias_check",
    "gibberish_text",
    "nsfw_text",
    "toxic_language",
    "detect_jailbreak",
    "prompt_injection",
    "rag_hallucination",
    "code_scanner",
    "custom_llm",
    "custom",
]

_NEEDS = {
    "ban_list": ("banned_words",),
    "detect_pii": ("pii_entities",),
    "competition_check": ("competitors",),
    "correct_language": ("expected_languages",),
    "restrict_to_topic": ("valid_topics", "invalid_topics"),
    "custom_llm": ("prompt",),
    "custom": ("path",),
}
_OWNERS = {name: guard for guard, names in _NEEDS.items() for name in names} | {
    "allowed_languages": "code_scanner"
}


class Guard(Section):
    config_id: GuardId = key(REQUIRED, "The kind of guard.")
    reject_message: str | None = key(None, "What the client is told when the guard rejects a text.")
    banned_words: list[str] = key(list, "For `ban_list`.")
    pii_entities: list[str] = key(list, "For `detect_pii`.")
    competitors: list[str] = key(list, "For `competition_check`.")
    expected_languages: list[str] = key(list, "For `correct_language`.")
    valid_topics: list[str] = key(list, "For `restrict_to_topic`.")
    invalid_topics: list[str] = key(list, "For `restrict_to_topic`.")
    allowed_languages: list[str] = key(list, "For `code_scanner`.")
    prompt: str | None = key(None, "For `custom_llm`: what to reject, in your own words.")
    checks: Literal["messages", "everything"] | None = key(
        None, "What it reads. The default is `messages` for judgement guards, else `everything`."
    )
    name: str | None = key(None, "The guard's name in the log.")
    on_fail: Literal["exception"] = key("exception", "A guard always rejects; it never edits a text.")
    threshold: float = key(0.5, "For a judgement guard: the score at which it rejects.", ge=0, le=1)
    model: str | None = key(None, "For a judgement guard: its own model, in place of `guardrails.model`.")
    path: str | None = key(None, "For `custom`: your function, as `./file.py:name` or `pkg.mod:name`.")
    guard_params: dict[str, Any] = key(dict, "Another place for the keys above.")
    api_key: SecretStr | None = key(None, "Idun's Guardrails Hub key. Not needed: nothing is downloaded.")
    guard_url: str | None = key(None, "Idun's Guardrails Hub address. Not needed either.")

    @model_validator(mode="before")
    @classmethod
    def _lift_params(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(data.get("guard_params"), dict):
            return {**data["guard_params"], **data}
        return data

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        needs = _NEEDS.get(self.config_id, ())
        if needs and not any(getattr(self, name) for name in needs):
            raise ValueError(f"`{self.config_id}` needs `{'` or `'.join(needs)}`")
        for name, owner in _OWNERS.items():
            if owner != self.config_id and getattr(self, name):
                raise ValueError(
                    f"`{name}` belongs to `{owner}`, not `{self.config_id}`. Add that guard for it"
                )
        return self


class Guardrails(Section):
    input: list[Guard] = key(list, "Guards on what a user sends.")
    output: list[Guard] = key(list, "Guards on what the agent answers.")
    model: str | None = key(None, "The chat model of judgement guards: `provider:model` or `./file.py:name`.")
