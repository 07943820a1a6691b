"""How much work the queue holds. It reads only unfinished runs, through their partial indexes."""

from graphdock.records import SECOND, Backlog
from graphdock.storage.database import Connection


async def by_graph(connection: Connection) -> list[Backlog]:
    rows = await connection.rows(
        "SELECT graph_id, COUNT(*), COUNT(due), SUM(running), MAX(due) FROM ("
        "  SELECT graph_id, CASE WHEN ready_at <= {now} THEN {now} - ready_at END AS due, 0 AS running"
        "  FROM gd.runs WHERE status = 'pending'"
        "  UNION ALL SELECT graph_id, NULL, 1 FROM gd.runs WHERE status = 'running'"
        ") unfinished GROUP BY graph_id"
    )
    return [
        Backlog(graph_id, queued, count - queued - running, running, (oldest or 0) / SECOND)
        for graph_id, count, queued, running, oldest in rows
    ]
