"""A new project. It answers with no key, and a file that exists is kept unless `force` is given."""

from pathlib import Path

from graphdock.config.environment import CONFIG_NAMES
from graphdock.scaffold.files import Written, render, slug_of, write
from graphdock.scaffold.origin import installed_from, vendor_wheel

SCHEMA = Path(__file__).with_name("templates") / "project" / "aegra.schema.json"
"""Made by scripts/reference.py: making it here would take longer than all the rest."""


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
    values = {"name": name, "slug": slug, "tools": tools, "schema_file": SCHEMA.name}
    for path, template in templates.items():
        text = render(f"project/{template}", requirement=f"graphdock @ {url}", **values)
        written.append(write(folder / path, text, replace=force))
    return [*written, write(folder / SCHEMA.name, SCHEMA.read_bytes(), replace=force)]
