"""Which of a run's answers have reached their tasks. A task stores the list of all answers that it has taken."""

from collections import defaultdict
from typing import Any

from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.types import INTERRUPT, RESUME

from graphdock.storage.checkpoints import tables
from graphdock.storage.checkpoints.ledger import Ledger
from graphdock.storage.checkpoints.packing import Packed, Packer


async def answered_by(ledger: Ledger, serde: SerializerProtocol, run_id: str) -> set[str]:
    """The ids of the interrupts that were waiting before the run, and whose tasks have since taken an answer."""
    found = await ledger.database.read(lambda c: tables.select_writes_beside(c, ledger.thread_id, run_id))
    earlier: dict[str, dict[str, Packed]] = defaultdict(dict)
    own: dict[str, dict[str, Packed]] = defaultdict(dict)
    for writer, task in sorted(found, key=lambda each: each[1].seq):
        (own if writer == run_id else earlier)[task.task_id].update(task.values)

    answered: set[str] = set()
    for task_id, before in earlier.items():
        if INTERRUPT in before and RESUME in own[task_id]:
            packed = [before[INTERRUPT], own[task_id][RESUME], *filter(None, [before.get(RESUME)])]
            await ledger.load(packed)
            values: list[Any] = list(map(Packer(ledger.items, serde).unpack, packed))
            asked, taken, *taken_before = values
            if len(taken) > sum(map(len, taken_before)):
                answered.update(interrupt.id for interrupt in asked)
    return answered
