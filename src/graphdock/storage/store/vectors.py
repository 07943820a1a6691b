"""What the two kinds of vector search share: the table `store_vectors`, and the record of what filled it.

Vectors have length 1, so their inner product is their cosine. An item has one for each text that is embedded.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from graphdock import wire
from graphdock.storage.database import Connection, Database, Row
from graphdock.storage.store.items import Selection, Stored

if TYPE_CHECKING:
    from numpy.typing import NDArray

Vector: TypeAlias = "NDArray[Any]"
WITH_ITEM = "JOIN gd.store s ON s.namespace = v.namespace AND s.key = v.key"


class Contents(NamedTuple):
    """What the stored vectors were made with."""

    embed: str
    dims: int
    fields: list[str]
    complete: bool
    """False if some items may lack the vectors that these settings give."""


class VectorTable(ABC):
    def __init__(self, database: Database, dims: int) -> None:
        self._database = database
        self._dims = dims

    @abstractmethod
    async def prepare(self, connection: Connection) -> None:
        """Check that the database can search vectors, and lock the table's definition."""

    @abstractmethod
    async def create(self, connection: Connection) -> None: ...

    @abstractmethod
    async def speed_up_empty(self, connection: Connection) -> None:
        """Give a new table what a quick search needs."""

    @abstractmethod
    async def speed_up(self) -> None:
        """Build what a quick search needs, if it is missing, while writes go on. That is cheapest after a bulk load."""

    @abstractmethod
    async def insert(self, connection: Connection, rows: Sequence[tuple[str, str, Vector]]) -> None: ...

    @abstractmethod
    async def nearest(self, query: Vector, selection: Selection, count: int) -> list[tuple[Stored, float]]:
        """The selected items with the `count` best vectors, once for each. Fewer only if there are no more."""


async def delete(connection: Connection, addresses: Sequence[Row]) -> None:
    await connection.many("DELETE FROM gd.store_vectors WHERE namespace = $1 AND key = $2", addresses)


async def has_pgvector(connection: Connection) -> bool:
    return bool(await connection.value("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"))


async def contents(connection: Connection) -> Contents | None:
    """None if there is no table."""
    stored = await connection.value("SELECT value FROM gd.settings WHERE name = 'store.index'")
    return Contents(**wire.loads(stored)) if stored else None


async def record(connection: Connection, contents: Contents) -> None:
    await connection.run(
        "INSERT INTO gd.settings VALUES ('store.index', $1) ON CONFLICT (name) DO UPDATE SET value = $1",
        wire.dumps(contents._asdict()),
    )


async def note_unindexed_use(database: Database) -> bool:
    """Record that a server without `store.index` may now write items. False if there are no vectors."""
    found = await database.read(contents)
    if found and found.complete:
        behind = found._replace(complete=False)
        await database.write(lambda connection: record(connection, behind))
    return found is not None
