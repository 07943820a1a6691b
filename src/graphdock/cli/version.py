"""`graphdock version`."""

import click


def installed(package: str = "graphdock") -> str:
    from importlib import metadata

    return metadata.version(package)


@click.command()
def version() -> None:
    """Show the versions of graphdock, LangGraph and Python."""
    import platform

    click.echo(
        f"graphdock {installed()}\nlanggraph {installed('langgraph')}\npython {platform.python_version()}"
    )
