"""`graphdock init`. It asks only on a terminal, and only for what no argument gives."""

import os
import shlex
import sys
from pathlib import Path

import click

TEMPLATES = {"simple-chatbot": "a chatbot", "react-agent": "an agent that calls tools"}


@click.command()
@click.argument("path", type=click.Path(file_okay=False, path_type=Path), required=False)
@click.option("--template", "-t", help="1 or simple-chatbot; 2 or react-agent.")
@click.option("--name", "-n", help="The project's name. Else its folder's.")
@click.option("--force", is_flag=True, help="Replace files that exist.")
def init(path: Path | None, template: str | None, name: str | None, force: bool) -> None:
    """Start a project that answers at once, with no key and no database.

    PATH is the project's folder.
    """
    asks = sys.stdin.isatty()
    if path is None:
        path = Path(click.prompt("Where should the project go?", default=".") if asks else ".")
    if template is None and asks:
        for number, (choice, summary) in enumerate(TEMPLATES.items(), 1):
            click.echo(f"  {number}. {choice}: {summary}")
        template = click.prompt("Template", default="1", value_proc=_template)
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
    click.echo("\nNext:\n" + "\n".join(f"  {step}" for step in [*steps, "uv sync", "uv run graphdock dev"]))


def _template(answer: str) -> str:
    for number, name in enumerate(TEMPLATES, 1):
        if answer.strip().lower().replace("_", "-") in (str(number), name):
            return name
    raise click.BadParameter(f"{answer!r} is not a template. Choose 1 (simple-chatbot) or 2 (react-agent).")
