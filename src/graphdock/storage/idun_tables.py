"""Idun's conversations in a PostgreSQL database that graphdock now shares. They are only ever looked at."""

from graphdock.storage.database import Connection


async def awaits_import(connection: Connection) -> bool:
    """Whether LangGraph's own checkpoint table has a thread that was never imported."""
    if not await connection.value(
        "SELECT count(*) FROM pg_attribute WHERE attrelid = to_regclass('checkpoints') "
        "AND attname = 'parent_checkpoint_id' AND has_table_privilege(attrelid, 'SELECT')"
    ):
        return False
    return bool(
        await connection.value(
            "SELECT 1 FROM (SELECT thread_id FROM checkpoints LIMIT 10000) theirs WHERE NOT EXISTS "
            "(SELECT 1 FROM gd.imported_threads t WHERE t.thread_id = theirs.thread_id::text) LIMIT 1"
        )
    )
