"""`graphdock version` and `--version`."""

from typing import Annotated

import typer


def installed(package: str = "graphdock") -> str:
    from importlib import metadata

    return metadata.version(package)


def version() -> None:
    """Show the versions of graphdock, LangGraph and Python."""
    import platform

    typer.echo(
        f"graphdock {installed()}\nlanggraph {installed('langgraph')}\npython {platform.python_version()}"
    )


def _show(wanted: bool) -> None:
    if wanted:
        typer.echo(f"graphdock {installed()}")
        raise typer.Exit


def version_flag(
    _: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show, is_eager=True)
    ] = False,
) -> None:
    pass
