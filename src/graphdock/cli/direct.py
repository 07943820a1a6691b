"""For commands that work on the database directly, with no server. Their imports wait until one runs."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from graphdock.config.settings import Settings
    from graphdock.storage.database import Database

T = TypeVar("T")


def start(command: str, config: Path | None, env_file: Path | None) -> "Settings":
    """The command's settings, with logging set up by them."""
    from graphdock.cli.launch import Launch
    from graphdock.telemetry.logs import configure_logs

    settings = Launch(command=command, config=config, env_file=env_file).settings()
    configure_logs(settings)
    return settings


def while_open(database: "Database", work: Callable[["Database"], Awaitable[T]]) -> T:
    import asyncio

    async def run() -> T:
        await database.open()
        try:
            return await work(database)
        finally:
            await database.close()

    return asyncio.run(run())
