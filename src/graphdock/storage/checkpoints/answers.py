"""Questions and answers among a checkpoint's writes.

A task stores the list of all answers that it has taken, and LangGraph adds a run's answer to that list. So an
answer that was stored after the last question must not be sent again, and must give way to another run's.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.types import INTERRUPT, RESUME

from graphdock.storage.checkpoints import tables
from graphdock.storage.checkpoints.ledger import Ledger
from graphdock.storage.checkpoints.packing import Packed, Packer
from graphdock.storage.checkpoints.tables import TaskWrites


@dataclass(slots=True)
class _Task:
    asked: Packed = None
    """Its last interrupts."""
    taken_then: Packed = None
    """The answers that it had when it raised those."""
    taken: Packed = None


def _tasks(writes: Iterable[TaskWrites]) -> dict[str, _Task]:
    tasks: dict[str, _Task] = defaultdict(_Task)
    for each in sorted(writes, key=lambda each: each.seq):
        task, values = tasks[each.task_id], dict(each.values)
        task.taken = values.get(RESUME, task.taken)
        if INTERRUPT in values:
            task.asked, task.taken_then = values[INTERRUPT], task.taken
    return tasks


async def _unpacked(ledger: Ledger, packer: Packer, packed: Packed) -> Any:
    await ledger.load([packed])
    return [] if packed is None else packer.unpack(packed)


async def answered_by(ledger: Ledger, serde: SerializerProtocol, run_id: str) -> set[str]:
    """The ids of the interrupts that were waiting before the run, and whose tasks have taken its answer."""
    found = await ledger.database.read(lambda c: tables.select_writes_beside(c, ledger.thread_id, run_id))
    own = _tasks(task for writer, task in found if writer == run_id)
    packer = Packer(ledger.items, serde)
    answered: set[str] = set()
    for task_id, task in _tasks(task for writer, task in found if writer != run_id).items():
        asked, before, since = [
            await _unpacked(ledger, packer, packed)
            for packed in (task.asked, task.taken_then, own[task_id].taken)
        ]
        if len(since) > len(before):
            answered.update(interrupt.id for interrupt in asked)
    return answered


async def withdrawals(
    ledger: Ledger, packer: Packer, writes: Collection[TaskWrites], answering: Collection[str]
) -> list[TaskWrites]:
    """Writes to read after `writes`, which take back what an earlier run answered to these interrupts."""
    undoing = []
    for task_id, task in _tasks(writes).items():
        if task.asked is not None and task.taken is not task.taken_then:
            asked = await _unpacked(ledger, packer, task.asked)
            if any(interrupt.id in answering for interrupt in asked):
                before = task.taken_then or packer.pack([], RESUME)
                undoing.append(
                    TaskWrites(max(each.seq for each in writes) + 1, task_id, "", [(RESUME, before)])
                )
    return undoing
