"""The table `instances`: who is alive, by the database's clock."""

from graphdock.records import SECOND
from graphdock.storage.database import Connection

_KEEP_SILENT = 3600 * SECOND


async def beat(connection: Connection, instance_id: str, role: str) -> None:
    await connection.run(
        "INSERT INTO gd.instances (instance_id, role, started_at, seen_at) VALUES ($1, $2, {now}, {now}) "
        "ON CONFLICT (instance_id) DO UPDATE SET seen_at = excluded.seen_at",
        instance_id,
        role,
    )


async def leave(connection: Connection, instance_id: str) -> None:
    await connection.run("DELETE FROM gd.instances WHERE instance_id = $1", instance_id)


async def forget_silent(connection: Connection, silence: int = _KEEP_SILENT) -> None:
    await connection.run("DELETE FROM gd.instances WHERE seen_at <= {now} - $1", silence)
