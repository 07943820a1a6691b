"""Rewrites what describes the settings and commands: two docs pages' tables, and the config's JSON Schema."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from pydantic import AliasChoices, SecretStr
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from graphdock.cli.app import build_app
from graphdock.config.environment import WITHOUT_EFFECT
from graphdock.config.file import PASSED_OVER, REFUSED, ConfigFile, GraphEntry
from graphdock.config.idun import REFUSED_IN_IDUN, IdunKeys
from graphdock.config.load import GROUPS
from graphdock.config.runtime import Database, PostgresParts, Redis
from graphdock.config.section import Section, alternatives, is_section
from graphdock.config.settings import Server
from graphdock.scaffold.project import SCHEMA
from graphdock.wire import Json

DOCS = Path(__file__).parent.parent / "docs"
_REGION = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_TYPES = {str: "text", SecretStr: "text", int: "integer", float: "number", bool: "boolean", Path: "path"}


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    names = list(header)
    lines = [names, ["---"] * len(names), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def type_of(annotation: Any) -> str:
    names = []
    for kind in alternatives(annotation):
        if get_origin(kind) is Literal:
            names.append(", ".join(f"`{json.dumps(choice).strip(chr(34))}`" for choice in get_args(kind)))
        elif kind is not type(None):
            names.append("list" if get_origin(kind) is list else _TYPES.get(kind, "object"))
    return " or ".join(names)


def default_of(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default_factory or field.default in (None, ""):
        return ""
    return f"`{field.default if isinstance(field.default, str | Path) else json.dumps(field.default)}`"


def key_rows(section: type[Section], prefix: str = "") -> Iterator[list[str]]:
    for name, field in section.model_fields.items():
        if field.description:
            yield [f"`{prefix}{name}`", type_of(field.annotation), default_of(field), field.description]
        for kind in alternatives(field.annotation):
            step = {list: "[]", dict: ".<id>"}.get(get_origin(kind), "")
            if is_section(inner := get_args(kind)[-1] if step else kind):
                yield from key_rows(inner, f"{prefix}{name}{step}.")


def keys() -> str:
    groups: dict[str, list[list[str]]] = {}
    for row in key_rows(ConfigFile):
        groups.setdefault(re.split(r"[.\[`]", row[0])[1], []).append(row)
    header = ["Key", "Type", "Default", "Meaning"]
    parts = [table(header, (rows[0] for rows in groups.values()))]
    parts += [f"### `{name}`\n\n{table(header, rows[1:])}" for name, rows in groups.items() if rows[1:]]
    return "\n".join(parts)


def variables() -> str:
    groups = {"Server": [Server], "Database": [Database, PostgresParts], "Redis": [Redis]}
    groups |= {name.capitalize(): [group] for name, group in GROUPS.items()}
    parts = []
    for title, sections in groups.items():
        rows = [
            [quoted(field.validation_alias.choices), default_of(field), field.description]
            for section in sections
            for field in section.model_fields.values()
            if isinstance(field.validation_alias, AliasChoices)
        ]
        parts.append(f"### {title}\n\n{table(['Variable', 'Default', 'Meaning'], rows)}")
    return "\n".join(parts)


def quoted(names: Iterable[Any]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def reasons(what: str, entries: dict[str, str]) -> str:
    return table([what, "Why"], ([quoted(names.split()), why] for names, why in entries.items()))


def commands(command: click.Command | None = None, name: str = "graphdock") -> str:
    command = command or build_app()
    summary = " ".join((command.help or "").split())
    arguments = [each.human_readable_name for each in command.params if isinstance(each, click.Argument)]
    flags = [each for each in command.params if isinstance(each, click.Option)]
    rows = [[quoted([*flag.opts, *flag.secondary_opts]), flag.help or ""] for flag in flags]
    parts = [f"### `{' '.join([name, *arguments])}`\n\n{summary}\n"]
    parts += [table(["Flag", "Meaning"], rows)] if rows else []
    parts += [commands(child, f"{name} {word}") for word, child in getattr(command, "commands", {}).items()]
    return "\n".join(parts)


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> Json:
        result = super().model_schema(schema)
        result.setdefault("additionalProperties", False)
        return result


def config_schema() -> Json:
    """It gives editors completion, and flags misspelled keys."""
    schema = ConfigFile.model_json_schema(schema_generator=_ForEditors)
    path = {"type": "string", "description": GraphEntry.model_fields["path"].description}
    graphs = schema["properties"]["graphs"]
    graphs["additionalProperties"] = {"anyOf": [path, graphs["additionalProperties"]]}
    schema["properties"] |= {name: {"description": f"No effect. {why}"} for name, why in PASSED_OVER.items()}
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema, "title": "graphdock's config file"}


REGIONS = {
    "keys": keys,
    "idun": lambda: table(["Key", "Type", "Default", "Meaning"], key_rows(IdunKeys)),
    "refused": lambda: reasons("Key", REFUSED | REFUSED_IN_IDUN),
    "passed_over": lambda: reasons("Key", PASSED_OVER),
    "variables": variables,
    "without_effect": lambda: reasons("Variable", WITHOUT_EFFECT),
    "commands": commands,
}
PAGES = (DOCS / "configuration.md", DOCS / "cli.md")


def regenerated(page: Path) -> str:
    return _REGION.sub(lambda m: f"{m[1]}\n{REGIONS[m[2]]()}\n{m[3]}", page.read_text(encoding="utf-8"))


def generated() -> dict[Path, str]:
    return {page: regenerated(page) for page in PAGES} | {
        SCHEMA: json.dumps(config_schema(), indent=2) + "\n"
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
