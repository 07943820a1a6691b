"""From the settings to an open database that this release can use."""

from graphdock.config.settings import Settings
from graphdock.errors import ConfigError, Unreadable
from graphdock.storage import migrations
from graphdock.storage.blobs import Blobs
from graphdock.storage.cipher import Cipher, make_cipher
from graphdock.storage.database import Connection, Database

_CLEAR = b"clear"
_KEY_PROOF = "SELECT value FROM gd.settings WHERE name = 'key'"


def make_database(settings: Settings, *, pool_size: int | None = None, patience_s: float = 8) -> Database:
    """Not yet open. `patience_s` is how long a transaction waits for a PostgreSQL that has gone away."""
    blobs = Blobs(make_cipher(settings.aes_key.get_secret_value() if settings.aes_key else None))
    options = settings.database
    if options.url is None:
        from graphdock.storage.sqlite import SqliteDatabase

        return SqliteDatabase(options.sqlite_path, blobs)
    from graphdock.storage.postgres import PostgresDatabase

    return PostgresDatabase(
        options.url,
        options.schema,
        blobs,
        pool_size=pool_size or options.pool_size,
        lease_s=settings.engine.lease_s,
        patience_s=patience_s,
    )


async def prepare(database: Database, *, migrate: bool) -> None:
    """Bring an open database's schema up to date, or refuse it, and check the encryption key against it."""
    if migrate:
        await migrations.upgrade(database)
    elif behind := await migrations.missing(database):
        raise ConfigError(
            f"The database lacks migration {behind[0].number} ({behind[0].title}), and "
            "RUN_MIGRATIONS_ON_STARTUP is false. Run `graphdock db upgrade`."
        )
    await database.write(_check_key)


async def _check_key(connection: Connection) -> None:
    cipher = connection.blobs.cipher
    proof = cipher.encrypt(_CLEAR) if cipher else _CLEAR
    await connection.run("INSERT INTO gd.settings VALUES ('key', $1) ON CONFLICT DO NOTHING", proof)
    await refuse_wrong_key(connection, cipher)


async def is_encrypted(connection: Connection) -> bool:
    return await connection.value(_KEY_PROOF) not in (None, _CLEAR)


async def refuse_wrong_key(connection: Connection, cipher: Cipher | None) -> None:
    if (stored := await connection.value(_KEY_PROOF)) is None:
        return
    if cipher is None:
        if stored != _CLEAR:
            raise ConfigError(
                "The database is encrypted, and LANGGRAPH_AES_KEY is not set. Set it to the key."
            )
    elif stored == _CLEAR:
        raise ConfigError(
            "LANGGRAPH_AES_KEY is set, but this database was made without encryption. Unset it, or "
            "`graphdock import` the data into a new database."
        )
    else:
        try:
            cipher.decrypt(stored)
        except Unreadable:
            raise ConfigError(
                "LANGGRAPH_AES_KEY is not the key that this database was encrypted with."
            ) from None
