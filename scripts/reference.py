"""Rewrites the generated tables of docs/configuration.md and docs/cli.md: `python scripts/reference.py`."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer.main
from pydantic import AliasChoices, SecretStr
from pydantic.fields import FieldInfo

from graphdock.cli.app import build_app
from graphdock.config.environment import WITHOUT_EFFECT
from graphdock.config.file import PASSED_OVER, REFUSED, ConfigFile
from graphdock.config.idun import REFUSED_IN_IDUN, IdunKeys
from graphdock.config.load import GROUPS
from graphdock.config.runtime import Database, PostgresParts, Redis
from graphdock.config.section import Section, alternatives, is_section
from graphdock.config.settings import Server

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


def commands(command: Any = None, name: str = "graphdock") -> str:
    command = command or typer.main.get_command(build_app())
    summary = " ".join((command.help or "").split())
    rows = [flag_row(parameter) for parameter in command.params if not getattr(parameter, "hidden", False)]
    parts = [f"### `{name}`\n\n{summary}\n", *([table(["Flag", "Meaning"], rows)] if rows else [])]
    parts += [commands(child, f"{name} {word}") for word, child in getattr(command, "commands", {}).items()]
    return "\n".join(parts)


def flag_row(parameter: Any) -> list[str]:
    is_option = parameter.param_type_name == "option"
    names = [*parameter.opts, *parameter.secondary_opts] if is_option else [parameter.name.upper()]
    return [quoted(names), getattr(parameter, "help", None) or ""]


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


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(regenerated(page), encoding="utf-8")
