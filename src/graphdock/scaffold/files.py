"""Renders templates, and writes files without ever losing a user's edits."""

import hashlib
import json
import keyword
import re
import shlex
import sys
import unicodedata
from pathlib import Path
from typing import Literal, NamedTuple

import jinja2

_STAMP = "# Written by graphdock, which keeps this file current until you edit it. "
# A package under one of these names would hide a library that the project imports.
_TAKEN = {"anthropic", "fastapi", "graphdock", "langchain", "langgraph", "openai", "pytest", "redis", "tests"}


class Written(NamedTuple):
    path: Path
    outcome: Literal["created", "updated", "unchanged", "kept"]


def render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), trim_blocks=True, keep_trailing_newline=True
    )
    # A JSON string is also a string in TOML, in YAML and in a Dockerfile.
    environment.filters["quoted"] = lambda value: json.dumps(value, ensure_ascii=False)
    environment.filters["shell"] = shlex.quote
    return environment.get_template(f"{template}.j2").render(values)


def slug_of(name: str) -> str:
    """`name` as a name for a Python package, a Compose project and a database."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    slug = "_".join(re.findall("[a-z0-9]+", letters)) or "agent"
    unusable = slug[0].isdigit() or keyword.iskeyword(slug) or slug in sys.stdlib_module_names | _TAKEN
    return f"project_{slug}" if unusable else slug


def write(path: Path, content: str | bytes, *, replace: bool) -> Written:
    data = content.encode() if isinstance(content, str) else content
    existed = path.exists()
    if existed and path.read_bytes() == data:
        return Written(path, "unchanged")
    if existed and not replace:
        return Written(path, "kept")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return Written(path, "updated" if existed else "created")


def write_unless_edited(path: Path, text: str, *, force: bool) -> Written:
    """Write `text` under its checksum, which later tells an edited file from a stale one."""
    return write(path, _stamped(text), replace=force or is_unedited(path))


def is_unedited(path: Path) -> bool:
    if not path.exists():
        return False
    text = path.read_text("utf-8-sig", "replace")
    return text == _stamped(text.partition("\n")[2])


def private_folder(path: Path) -> Path:
    """Make `path` a folder that git ignores and, if it is new, that only its owner may enter."""
    path.mkdir(0o700, parents=True, exist_ok=True)
    write(path / ".gitignore", "*\n", replace=False)
    return path


def write_secret(path: Path, text: str) -> None:
    path.touch(0o600, exist_ok=False)
    path.write_bytes(text.encode())


def _stamped(text: str) -> str:
    return f"{_STAMP}{hashlib.sha256(text.encode()).hexdigest()[:12]}\n{text}"
