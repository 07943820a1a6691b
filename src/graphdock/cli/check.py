"""`graphdock check`."""

from pathlib import Path

import click

from graphdock.cli import options

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@click.command()
@options.config
@options.env_file
@options.host
@click.option("--strict", is_flag=True, help="Exit with 1 on a warning too.")
def check(config: Path | None, env_file: Path | None, host: str | None, strict: bool) -> None:
    """Check that `serve` would start, and that its settings are safe. It changes nothing."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from graphdock.cli.findings import findings
    from graphdock.cli.launch import Launch

    found = list(findings(Launch(command="check", config=config, env_file=env_file, host=host)))
    table = Table("Check", "Result", Column("Detail", overflow="fold"), box=None, pad_edge=False)
    for subject, result, detail in found:
        table.add_row(Text(subject), Text(result, _COLOURS[result]), Text(detail))
    console = Console()
    if not console.is_terminal:
        console.width = 10_000  # a log or a pipe gets whole lines
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()), color=True)
    bad = ("failed", "warning") if strict else ("failed",)
    raise click.exceptions.Exit(int(any(finding.result in bad for finding in found)))
