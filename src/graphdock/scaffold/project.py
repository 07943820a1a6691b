"""A new project. It answers with no key, and a file that exists is kept unless `force` is given."""

import json
from pathlib import Path

from graphdock.config.environment import CONFIG_NAMES
from graphdock.config.schema import config_schema
from graphdock.scaffold.files import Written, render, slug_of, write
from graphdock.scaffold.origin import installed_from, vendor_wheel

SCHEMA_FILE = "aegra.schema.json"


def create_project(folder: Path, name: str, *, tools: bool, force: bool) -> list[Written]:
    slug = slug_of(name)
    written = []
    if (url := installed_from()) is None:
        written.append(vendor_wheel(folder))
        url = written[0].path.as_uri()
    # A new aegra.json would be found first, and so hide a config that is there, with its auth.
    config = next((found for found in CONFIG_NAMES[:2] if (folder / found).exists()), CONFIG_NAMES[0])
    templates = {
        config: "config.json",
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        ".env.example": "env.example",
        ".gitignore": "gitignore",
        f"src/{slug}/__init__.py": "init.py",
        **{f"src/{slug}/{module}": module for module in ("graph.py", "context.py", "model.py")},
        **({f"src/{slug}/tools.py": "tools.py"} if tools else {}),
        "tests/test_graph.py": "test_graph.py",
    }
    values = {"name": name, "slug": slug, "tools": tools, "schema_file": SCHEMA_FILE}
    for path, template in templates.items():
        text = render(f"project/{template}", requirement=f"graphdock @ {url}", **values)
        written.append(write(folder / path, text, replace=force))
    schema = json.dumps(config_schema(), indent=2) + "\n"
    return [*written, write(folder / SCHEMA_FILE, schema, replace=force)]
