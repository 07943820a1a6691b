"""The table `webhooks`: deliveries that are owed. A row is added in the transaction that ends its run.

It holds a copy of the run and its output, because both may be deleted before a receiver that is down comes back.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import ormsgpack
from langgraph.checkpoint.serde.base import SerializerProtocol

from graphdock import wire
from graphdock.errors import Unreadable
from graphdock.records import SECOND, Result, Run, RunSpec, Thread
from graphdock.storage.checkpoints import results
from graphdock.storage.checkpoints.items import Items
from graphdock.storage.checkpoints.ledger import Ledger
from graphdock.storage.checkpoints.packing import references
from graphdock.storage.database import Connection, Database


class Delivery(NamedTuple):
    run_id: str
    tries: int
    """With this one. It fences the writes of an instance whose claim has run out."""
    data: bytes


async def enqueue(connection: Connection, ended: Sequence[Run]) -> None:
    """The runs' items must be stored by now."""
    await connection.many(
        "INSERT INTO gd.webhooks (run_id, is_local, tries, due_at, data) VALUES ($1, $2, 0, {now}, $3) "
        "ON CONFLICT DO NOTHING",
        [
            (run.run_id, run.spec.webhook.startswith("/"), await _snapshot(connection, run))
            for run in ended
            if run.spec.webhook
        ],
    )


async def _snapshot(connection: Connection, run: Run) -> bytes:
    # A run that never started reports its thread's values.
    state = "SELECT state FROM gd.threads WHERE thread_id = $1"
    output = run.output or await connection.value(state, run.thread_id)
    items, found = Items(run.thread_id, None), {}
    try:
        output = output and connection.blobs.open(output)
        if output and (numbers := items.missing(references(ormsgpack.unpackb(output)[:1]))):
            found = await items.read(connection, numbers)
    except Unreadable:  # damage must not keep the run from ending
        output = None
    record = wire.dumps(replace(run, output=None, private={}))
    return connection.blobs.seal(
        ormsgpack.packb((record, run.output is not None, output, list(found.items())))
    )


async def contents(database: Database, serde: SerializerProtocol, delivery: Delivery) -> tuple[Run, Result]:
    record, is_own, output, items = ormsgpack.unpackb(database.blobs.open(delivery.data))
    fields, output = wire.loads(record), output and database.blobs.seal(output)
    run = Run(**fields | {"spec": RunSpec.stored(fields["spec"]), "output": output if is_own else None})
    ledger = Ledger(database, Thread(run.thread_id, run.owner, 0, 0, 0))
    ledger.items.learn(dict(items))
    result = await results.unpack(ledger, serde, output)
    return run, result if is_own else Result(result.values)


async def next_due_in(connection: Connection, local: bool) -> float | None:
    """Seconds until a delivery can be claimed. Without `local`, those to this server's own paths are left out."""
    query = "SELECT due_at - {now} FROM gd.webhooks WHERE $1 OR NOT is_local ORDER BY due_at LIMIT 1"
    wait = await connection.value(query, local)
    return None if wait is None else wait / SECOND


async def claim_due(connection: Connection, local: bool, limit: int, lease_s: float) -> list[Delivery]:
    rows = await connection.rows(
        "SELECT run_id, tries + 1, data FROM gd.webhooks WHERE due_at <= {now} AND ($1 OR NOT is_local) "
        "ORDER BY due_at LIMIT $2 FOR UPDATE SKIP LOCKED",
        local,
        limit,
    )
    await connection.run(
        "UPDATE gd.webhooks SET tries = tries + 1, due_at = {now} + $2 WHERE run_id = ANY($1)",
        [row[0] for row in rows],
        int(lease_s * SECOND),
    )
    return [Delivery(*row) for row in rows]


async def settle(connection: Connection, batch: Sequence[tuple[Delivery, float | None]]) -> list[None]:
    """Each delivery with the seconds until its next try, or None if there is to be none."""
    await connection.many(
        "DELETE FROM gd.webhooks WHERE run_id = $1",
        [(delivery.run_id,) for delivery, wait_s in batch if wait_s is None],
    )
    await connection.many(
        "UPDATE gd.webhooks SET due_at = {now} + $3 WHERE run_id = $1 AND tries = $2",
        [(*delivery[:2], int(wait_s * SECOND)) for delivery, wait_s in batch if wait_s is not None],
    )
    return [None] * len(batch)
