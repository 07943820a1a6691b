"""`graphdock init`. It asks only on a terminal, and only for what no argument gives."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, BadParameter, Option

TEMPLATES = {"simple-chatbot": "a chatbot", "react-agent": "an agent that calls tools"}


def init(
    path: Annotated[Path | None, Argument(file_okay=False, help="The project's folder.")] = None,
    template: Annotated[
        str | None, Option("--template", "-t", help="1 or simple-chatbot; 2 or react-agent.")
    ] = None,
    name: Annotated[str | None, Option("--name", "-n", help="The project's name. Else its folder's.")] = None,
    force: Annotated[bool, Option("--force", help="Replace files that exist.")] = False,
) -> None:
    """Start a project that answers at once, with no key and no database."""
    asks = sys.stdin.isatty()
    if path is None:
        path = Path(typer.prompt("Where should the project go?", default=".") if asks else ".")
    if template is None and asks:
        for number, (choice, summary) in enumerate(TEMPLATES.items(), 1):
            typer.echo(f"  {number}. {choice}: {summary}")
        template = typer.prompt("Template", default="1", value_proc=_template)
    tools = _template(template or "1") == "react-agent"

    from graphdock.cli.report import report, writing
    from graphdock.scaffold.project import create_project

    folder = path.expanduser().resolve()
    with writing():
        written = create_project(
            folder, " ".join((name or "").split()) or folder.name, tools=tools, force=force
        )
    report(written)
    steps = [] if folder == Path.cwd() else [f"cd {shlex.quote(os.path.relpath(folder))}"]
    typer.echo("\nNext:\n" + "\n".join(f"  {step}" for step in [*steps, "uv sync", "uv run graphdock dev"]))


def _template(answer: str) -> str:
    for number, name in enumerate(TEMPLATES, 1):
        if answer.strip().lower().replace("_", "-") in (str(number), name):
            return name
    raise BadParameter(f"{answer!r} is not a template. Choose 1 (simple-chatbot) or 2 (react-agent).")
