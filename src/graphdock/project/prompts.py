"""The config's `prompts`, for the project's own code. Templates run in Jinja's sandbox."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphdock.config.settings import Settings
from graphdock.project.current import current_project

if TYPE_CHECKING:
    from jinja2 import Template
    from langchain_core.prompts import PromptTemplate


@dataclass(frozen=True, slots=True)
class Prompt:
    prompt_id: str
    version: int
    content: str
    tags: list[str]

    def format(self, /, **variables: Any) -> str:
        """The text with `variables` filled in. One that is missing is a `ValueError`."""
        from jinja2 import TemplateError

        try:
            return _compiled(self.content).render(variables)
        except TemplateError as error:
            raise ValueError(f"The prompt {self.prompt_id!r} cannot be filled in: {error}.") from error

    def to_langchain(self) -> "PromptTemplate":
        from langchain_core.prompts import PromptTemplate

        return PromptTemplate.from_template(self.content, template_format="jinja2")


def get_prompt(
    prompt_id: str, config_path: str | Path | None = None, *, version: int | None = None
) -> Prompt | None:
    """The first of the config's `prompts` with this id, and with this version if one is given."""
    for entry in current_project(config_path).settings.prompts:
        if entry.prompt_id == prompt_id and version in (None, entry.version):
            return Prompt(entry.prompt_id, entry.version, entry.content, list(entry.tags))
    return None


def prompt_warnings(settings: Settings) -> list[str]:
    """The prompts that are not valid templates. Code may still read their `content`, so none is fatal."""
    warnings = []
    for index, entry in enumerate(settings.prompts):
        from jinja2 import TemplateSyntaxError

        try:
            _compiled(entry.content)
        except TemplateSyntaxError as error:
            warnings.append(
                f"prompts[{index}] ({entry.prompt_id}) is no valid Jinja2 template, so `format` will fail. "
                f"Line {error.lineno}: {error.message}"
            )
    return warnings


@lru_cache(maxsize=256)
def _compiled(content: str) -> "Template":
    from jinja2 import StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment

    return SandboxedEnvironment(undefined=StrictUndefined).from_string(content)
