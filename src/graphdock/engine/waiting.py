"""A graph's state with only the interrupts that still wait, on every release of LangGraph that we allow.

Early releases go on listing an interrupt after its task has finished, and leave a task out of `next` when it
interrupts a second time.
"""

from typing import Any

from langgraph.types import StateSnapshot

_NOT_OUTPUT = ("__error__", "__interrupt__", "__resume__")


async def get_state(graph: Any, config: Any, *, subgraphs: bool = False) -> StateSnapshot:
    snapshot: StateSnapshot = await graph.aget_state(config, subgraphs=subgraphs)
    # A checkpoint that is asked for by its id is a record of its step, answered interrupts included.
    if not snapshot.interrupts or config["configurable"].get("checkpoint_id"):
        return snapshot
    return await _mended(graph.checkpointer, snapshot)


async def _mended(saver: Any, snapshot: StateSnapshot) -> StateSnapshot:
    tasks = [
        task._replace(state=await _mended(saver, task.state))
        if isinstance(task.state, StateSnapshot)
        else task
        for task in snapshot.tasks
    ]
    if not any(task.interrupts and task.result is not None for task in tasks):
        return snapshot._replace(tasks=tuple(tasks))
    writes = (await saver.aget_tuple(snapshot.config)).pending_writes
    finished = {task_id for task_id, channel, _ in writes if channel not in _NOT_OUTPUT}
    tasks = [
        task._replace(interrupts=()) if task.id in finished else task._replace(result=None) for task in tasks
    ]
    return snapshot._replace(
        next=tuple(task.name for task in tasks if task.id not in finished),
        tasks=tuple(tasks),
        interrupts=tuple(interrupt for task in tasks for interrupt in task.interrupts),
    )
