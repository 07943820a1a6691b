"""A copy of the SQLite database as it is at one moment. It appears whole or not at all."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from graphdock.errors import ConfigError, Unavailable
from graphdock.storage.snapshot import open_read_only


def back_up(database: Path, copy: Path, *, replace: bool) -> None:
    if copy.resolve() in [Path(f"{database.resolve()}{suffix}") for suffix in ("", "-wal", "-shm", ".lock")]:
        raise ConfigError(f"{copy} is a file of the database itself. Name another.")
    if copy.exists() and not replace:
        raise ConfigError(f"{copy} exists. Name another file, or give --force.")
    with closing(open_read_only(database)) as source:
        try:
            with tempfile.TemporaryDirectory(dir=copy.parent, prefix=".graphdock-backup-") as folder:
                draft = Path(folder, "copy")
                draft.touch(0o600)
                # One read transaction, which in WAL mode holds up no writer.
                source.execute("VACUUM INTO ?", (str(draft),))
                with draft.open("rb+") as file:
                    os.fsync(file.fileno())
                draft.replace(copy)
        except (OSError, sqlite3.Error) as error:
            raise Unavailable(f"{copy} cannot be written: {getattr(error, 'strerror', error)}.") from None
