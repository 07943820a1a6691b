"""The schema, declared once for both databases in the numbered SQL files of this folder.

A file starts with its title, and undoes itself after the line `-- down`. Each only adds to the schema, so
that the release before it keeps running while a deployment rolls. All the steps of a move are one transaction,
under a lock that makes instances which start together migrate once.
"""

from dataclasses import dataclass
from importlib import resources

from graphdock.errors import ConfigError
from graphdock.records import now
from graphdock.storage.database import Connection, Database, lock_name

_TYPES = {
    "{id}": {"sqlite": "TEXT", "postgres": 'TEXT COLLATE "C"'},
    "{json}": {"sqlite": "TEXT", "postgres": "JSONB"},
    "{blob}": {"sqlite": "BLOB", "postgres": "BYTEA"},
    # Blobs come compressed. Past 2 kB, PostgreSQL would try again, and then store them apart from their rows.
    "{whole_rows}": {"sqlite": "", "postgres": "WITH (toast_tuple_target = 8160)"},
    "{keys_only}": {"sqlite": "WITHOUT ROWID", "postgres": ""},
    "{in_a2a_task}": {
        "sqlite": "json_extract(metadata, '$.a2a_task_id') IS NOT NULL",
        "postgres": "metadata ? 'a2a_task_id'",
    },
}


@dataclass(frozen=True)
class Migration:
    number: int
    title: str
    up: str
    down: str


def history() -> list[Migration]:
    found = []
    for file in resources.files(__name__).iterdir():
        if file.name.endswith(".sql"):
            up, _, down = file.read_text("utf-8").partition("\n-- down\n")
            found.append(Migration(int(file.name[:4]), up.splitlines()[0].removeprefix("-- "), up, down))
    return sorted(found, key=lambda migration: migration.number)


async def applied(database: Database) -> list[int]:
    return await database.read(lambda connection: applied_on(connection, database.schema))


async def missing(database: Database) -> list[Migration]:
    done = await applied(database)
    return [migration for migration in history() if migration.number not in done]


async def upgrade(database: Database) -> list[Migration]:
    """Apply what is missing, and return it."""

    async def work(connection: Connection) -> list[Migration]:
        done = await _lock(connection, database.schema)
        steps = [migration for migration in history() if migration.number not in done]
        for step in steps:
            await _execute(connection, step.up)
            await connection.run("INSERT INTO gd.migrations VALUES ($1, $2)", step.number, now())
        return steps

    return await database.write(work, bulk=True) if await missing(database) else []


async def downgrade(database: Database, keep: int) -> list[Migration]:
    """Undo the migrations numbered above `keep`, and return them."""

    async def work(connection: Connection) -> list[Migration]:
        done = await _lock(connection, database.schema)
        known = {migration.number: migration for migration in history()}
        if unknown := [number for number in done if number > keep and number not in known]:
            raise ConfigError(
                f"Migration {unknown[-1]} is from a later release. Downgrade with that release."
            )
        steps = [known[number] for number in reversed(done) if number > keep]
        for step in steps:
            await _execute(connection, step.down)
            await connection.run("DELETE FROM gd.migrations WHERE number = $1", step.number)
        return steps

    return await database.write(work, bulk=True)


async def applied_on(connection: Connection, schema: str) -> list[int]:
    if connection.dialect == "sqlite":
        exists = await connection.value("SELECT 1 FROM sqlite_master WHERE name = 'migrations'")
    else:
        query = "SELECT 1 FROM pg_tables WHERE schemaname = $1 AND tablename = 'migrations'"
        exists = await connection.value(query, schema)
    return await connection.column("SELECT number FROM gd.migrations ORDER BY number") if exists else []


async def _lock(connection: Connection, schema: str) -> list[int]:
    await lock_name(connection, f"graphdock {schema}")
    # `IF NOT EXISTS` would need the right to create schemas even where an administrator has made this one.
    query = "SELECT 1 FROM pg_namespace WHERE nspname = $1"
    if connection.dialect == "postgres" and not await connection.value(query, schema):
        await connection.script(f'CREATE SCHEMA "{schema}"')
    await connection.script(
        "CREATE TABLE IF NOT EXISTS gd.migrations (number INTEGER PRIMARY KEY, applied_at BIGINT NOT NULL)"
    )
    return await applied_on(connection, schema)


async def _execute(connection: Connection, sql: str) -> None:
    for placeholder, types in _TYPES.items():
        sql = sql.replace(placeholder, types[connection.dialect])
    await connection.script(sql)
