"""From a config file's bytes to a checked section. Every fault names the file and the key."""

import difflib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import ValidationError

from graphdock.config.section import Section, alternatives, folded, is_section
from graphdock.errors import ConfigError

S = TypeVar("S", bound=Section)

_REFERENCE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)(?::-([^}]*))?\}")
_SAFE_TO_QUOTE = re.compile(r"literal_error|(int|float|bool)_parsing|(greater|less)_than.*")
_EXPECTED = {
    "model_type": "an object",
    "dict_type": "an object",
    "list_type": "a list",
    "string_type": "text",
}


@dataclass(frozen=True)
class Unknown:
    """A key that its section does not have."""

    source: str
    path: str
    nearest: str | None
    is_object: bool

    def __str__(self) -> str:
        return f"{self.source}: unknown key `{self.path}` is ignored.{_hint(self.nearest)}"


def read_document(path: Path) -> dict[str, Any]:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}.") from None
    if not content.strip():
        raise ConfigError(
            f'{path} is empty. A config looks like {{"graphs": {{"agent": "./graph.py:graph"}}}}.'
        )

    def make_object(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
        # Parsers keep the last of two, which may silently be the one without the protection.
        result: dict[Any, Any] = {}
        for name, value in pairs:
            if result.setdefault(name, value) is not value and result[name] != value:
                raise ConfigError(f"{path}: `{name}` is given twice. Keep one.")
        return result

    try:
        if is_yaml(path):
            document = _yaml(content, path, make_object)
        else:
            document = json.loads(content, object_pairs_hook=make_object)
    except json.JSONDecodeError as error:
        raise ConfigError(
            f"{path} is not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}. "
            "JSON needs double quotes, and allows no comments or trailing commas."
        ) from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise ConfigError(f"{path} is nested too deeply.") from None
    if not isinstance(document, dict):
        raise ConfigError(f"{path} must hold an object of keys, such as `graphs`.")
    return document


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def _yaml(content: bytes, path: Path, make_object: Any) -> Any:
    import yaml

    from graphdock.config.yaml_text import parse_yaml

    try:
        return parse_yaml(content, make_object)
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which may hold a secret.
        mark = error.problem_mark
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise ConfigError(f"{path} is not valid YAML: {error.problem}{place}.") from None
    except yaml.YAMLError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as error:
        raise ConfigError(f"{path} is not valid YAML: {error}. Put the value in quotes.") from None


def look_up(document: Any, dotted: str) -> Any:
    """The value at a key such as `auth.path`, however the file spells it, or None."""
    for part in dotted.split("."):
        if not isinstance(document, dict):
            return None
        document = next(
            (value for name, value in document.items() if folded(str(name)) == folded(part)), None
        )
    return document


def is_off(value: Any) -> bool:
    return str(value).lower() in ("false", "no", "off", "0")


def expand(value: Any, variables: Mapping[str, str], source: str, path: str, *, strict: bool = True) -> Any:
    """`value` with `${NAME}` and `${NAME:-default}` filled in. `$${` stands for `${`."""
    if isinstance(value, dict):
        strict = strict and not is_off(look_up(value, "enabled"))
        return {
            name: expand(item, variables, source, _below(path, name), strict=strict)
            for name, item in value.items()
        }
    if isinstance(value, list):
        return [
            expand(item, variables, source, f"{path}[{n}]", strict=strict) for n, item in enumerate(value)
        ]

    def fill(match: re.Match[str]) -> str:
        escaped, name, default = match.groups()
        if escaped:
            return match[0][1:]
        if default is not None:
            return variables.get(name) or default
        if strict and name not in variables:
            raise ConfigError(f"{source}: {path}: {name} is not set. Set it, for example in .env.")
        return variables.get(name, match[0])

    return _REFERENCE.sub(fill, value) if isinstance(value, str) else value


def respell(kind: Any, value: Any, source: str, unknown: list[Unknown], path: str = "") -> Any:
    """`value` with its keys spelled as `kind` spells them. Keys that it lacks are described in `unknown`."""
    for option in alternatives(kind):
        if is_section(option) and isinstance(value, dict):
            return _respell_section(option, value, source, unknown, path)
        if get_origin(option) is list and isinstance(value, list):
            item_kind = get_args(option)[0]
            return [respell(item_kind, item, source, unknown, f"{path}[{n}]") for n, item in enumerate(value)]
        if get_origin(option) is dict and isinstance(value, dict):
            item_kind = get_args(option)[1]
            return {
                name: respell(item_kind, item, source, unknown, _below(path, name))
                for name, item in value.items()
            }
    return value


def _respell_section(
    section: type[Section], data: dict[Any, Any], source: str, unknown: list[Unknown], path: str
) -> dict[str, Any]:
    names = {folded(name): name for name in section.model_fields}
    result: dict[str, Any] = {}
    for written, value in data.items():
        if (name := names.get(folded(str(written)))) is None:
            nearest = _nearest(str(written), names.values())
            unknown.append(Unknown(source, _below(path, written), nearest, isinstance(value, dict)))
        elif name in result:
            raise ConfigError(f"{source}: {_below(path, name)} is given twice, in two spellings. Keep one.")
        else:
            kind = section.model_fields[name].annotation
            if value is not None or type(None) in alternatives(kind):
                result[name] = respell(kind, value, source, unknown, _below(path, name))
    return result


def did_you_mean(name: str, known: Iterable[str]) -> str:
    return _hint(_nearest(name, known))


def _nearest(name: str, known: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(name.lower(), list(known), n=1, cutoff=0.5)), None)


def _hint(nearest: str | None) -> str:
    return f" Did you mean `{nearest}`?" if nearest else ""


def validated(section: type[S], data: Any, variables: Mapping[str, str], source: str = "") -> S:
    try:
        return section.model_validate(data, context=variables)
    except ValidationError as error:
        # A union reports once for each of its members, and the first is enough.
        faults: dict[str, str] = {}
        for fault in error.errors(include_url=False):
            faults.setdefault(_place(fault["loc"], data, fault["type"] == "missing"), _explain(fault))
        lines = (": ".join(filter(None, (source, place, text))) + "." for place, text in faults.items())
        raise ConfigError("\n".join(lines)) from None


def _place(location: tuple[int | str, ...], data: Any, missing: bool) -> str:
    path = ""
    for step in location:
        if isinstance(data, list) and isinstance(step, int):
            path, data = f"{path}[{step}]", data[step]
        elif isinstance(data, dict) and (step in data or missing):
            path, data = _below(path, step), data.get(step)
    return path


def _explain(fault: Mapping[str, Any]) -> str:
    kind: str = fault["type"]
    if kind == "missing":
        return "this key is required"
    if kind in _EXPECTED:
        return f"must be {_EXPECTED[kind]}"
    text: str = fault["msg"].removeprefix("Value error, ").replace("Input should be", "must be")
    if _SAFE_TO_QUOTE.fullmatch(kind) and isinstance(fault["input"], str | int | float):
        return f"{text.split(', unable to')[0]}, not {fault['input']!r}"
    return text


def _below(path: str, name: object) -> str:
    return f"{path}.{name}" if path else str(name)
