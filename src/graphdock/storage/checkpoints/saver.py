"""LangGraph's checkpointer interface over one thread's `Ledger`.

A saver serves one attempt or one request, and only its own thread, whatever a config names. Writing encodes
at once and leaves the rows in the ledger; `on_write` decides whether the graph waits for them to be stored.
"""

import builtins
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_checkpoint_metadata,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from graphdock.storage.checkpoints import answers, codec, private
from graphdock.storage.checkpoints.ledger import Ledger
from graphdock.storage.checkpoints.packing import TRANSCRIPT, Packed, Packer, references
from graphdock.storage.checkpoints.tables import Selection, Stored
from graphdock.storage.checkpoints.transcripts import Transcripts, to_transcript
from graphdock.storage.matching import contains

_UPDATE_CHANNELS = ("__start__", "__pregel_tasks")
_PAGE = 128
_LONGEST_SETTING = 1024


class ThreadSaver(BaseCheckpointSaver[Any]):
    # LangGraph makes shallow copies of a saver, so its attributes are never rebound once a graph has started.

    def __init__(
        self,
        ledger: Ledger,
        serde: SerializerProtocol,
        *,
        on_write: Callable[[bool], Awaitable[None]] | None = None,
        secret_keys: Collection[str] = (),
        hide: Callable[[str], str] = str,
        screen: Callable[[Sequence[tuple[str, Any]]], Awaitable[None]] | None = None,
    ) -> None:
        """`on_write` is told whether it was a checkpoint. `secret_keys` stay out of checkpoint metadata.

        `hide` takes secrets out of the text of a task's error.
        `screen` sees each channel's new value before it is kept, and refuses it by raising.
        """
        self.serde = serde
        self.ledger = ledger
        self.newest: dict[str, Checkpoint] = {}
        """The root graph's last checkpoint that was put, under the key ``""``."""
        self.written_channels: set[str] = set()
        self.answering: set[str] = set()
        """The ids of the interrupts that the attempt answers."""
        self.rewind_to: str | None = None
        """Subgraphs that the run has not reached yet go on from before this checkpoint of the root graph."""
        self._on_write = on_write
        self._screen = screen
        self._secret_keys = secret_keys
        self._hide = hide
        self._channels: dict[tuple[str, str], dict[str, Packed]] = {}
        self._loaded_ids: set[str] = set()
        self._own_steps: set[str] = set()
        """Loaded checkpoints that this run's own steps made."""
        self._written_namespaces: set[str] = set()
        self._transcripts = Transcripts()
        self._ancestors: dict[tuple[str, str], Stored] = {}

    def get_next_version(self, current: Any, channel: None) -> Any:
        # Values are not keyed by version here, so forks may repeat one. Imported threads carry text versions.
        if isinstance(current, str):
            return f"{int(current.partition('.')[0]) + 1:032}.0"
        return (current or 0) + 1

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return await self.ledger.database.on_loop(self._put(config, checkpoint, metadata, new_versions))

    async def _put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        ns, parent_id = _address(config)
        packer, values = self._packer(), checkpoint["channel_values"]
        if self._screen:
            await self._screen([(name, values[name]) for name in new_versions if name in values])
        inherited = self._channels.pop((ns, parent_id or ""), {})
        channels: dict[str, Packed] = {}
        for name in checkpoint["channel_versions"]:
            if name not in new_versions and name in inherited:
                channels[name] = inherited[name]
            elif name in values:
                if type(value := values[name]) in (private.TranscriptWrite, private.TranscriptRef):
                    channels[name] = self._transcripts.pack(packer, ns, name, value)
                else:
                    channels[name] = packer.pack(value, name, name in _UPDATE_CHANNELS)
        skeleton = {key: value for key, value in checkpoint.items() if key != "channel_values"}
        header = codec.encode([skeleton, self._metadata(config, metadata)], self.serde)
        self.ledger.add_checkpoint(ns, checkpoint["id"], parent_id, header, channels)

        self._channels[ns, checkpoint["id"]] = channels
        self._ancestors.pop((ns, checkpoint["id"]), None)
        self._written_namespaces.add(ns)
        if not ns:
            self.newest[""] = checkpoint
        if self.ledger.items.overgrown():
            self.ledger.items.keep_only(
                span for head in self._channels.values() for span in references(head.values())
            )
        if self._on_write:
            await self._on_write(True)
        return self._config(ns, checkpoint["id"])

    def _metadata(self, config: RunnableConfig, metadata: CheckpointMetadata) -> dict[str, Any]:
        """LangGraph adds the run's scalar settings. Long ones, such as prompts, are stored once, with the run."""
        settings = config.get("configurable", {})
        return {
            key: value
            for key, value in get_checkpoint_metadata(config, metadata).items()
            if key in metadata
            or not (
                key in self._secret_keys
                or (type(value) is str and len(value) > _LONGEST_SETTING and key in settings)
            )
        }

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        await self.ledger.database.on_loop(self._put_writes(config, writes, task_id, task_path))

    # LangGraph asks for it in every run and subgraph call.
    aput_writes.__signature__ = inspect.signature(aput_writes)  # type: ignore[attr-defined]

    async def _put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str
    ) -> None:
        ns, checkpoint_id = _address(config)
        if self._screen:
            await self._screen(writes)
        packer = self._packer()
        values = [
            # LangGraph's serializer keeps an exception as its `repr` too.
            (
                channel,
                packer.pack(
                    self._hide(repr(value)) if isinstance(value, BaseException) else value, channel, True
                ),
            )
            for channel, value in writes
        ]
        self.ledger.add_writes(ns, checkpoint_id or "", task_id, task_path, values)
        self._ancestors.pop((ns, checkpoint_id or ""), None)
        self.written_channels.update(channel for channel, _ in writes)
        if self._on_write:
            await self._on_write(False)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await self.ledger.database.on_loop(self._get_tuple(config))

    async def _get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        ns, checkpoint_id = _address(config)
        if self.ledger.is_blank or (checkpoint_id is None and self._is_new_subgraph(ns, config)):
            return None
        found = await self._tuples(await self.ledger.select(Selection(ns, checkpoint_id), 1))
        if found and self.ledger.run_id and not checkpoint_id:
            if ns and self.rewind_to and found[0].metadata.get("run_id") != self.ledger.run_id:
                config["configurable"][private.RESUMING] = False
                found = await self._tuples(
                    await self.ledger.select(Selection(ns, below_id=self.rewind_to), 1)
                )
            else:
                self._resume_only_if_begun(config["configurable"], found[0])
        return found[0] if found else None

    def _resume_only_if_begun(self, settings: dict[str, Any], head: CheckpointTuple) -> None:
        # A graph that goes on after a hand-over tells its next subgraphs to resume. One with its own memory
        # would take the end of its last call for that, and skip this call. Its loop reads `settings` next.
        callers = self._own_steps.intersection(settings.get("checkpoint_map", {}).values())
        if settings.get(private.RESUMING) and not callers.issubset(head.metadata.get("parents", {}).values()):
            settings[private.RESUMING] = False
        if (head.metadata.get("run_id"), head.metadata.get("source")) == (self.ledger.run_id, "loop"):
            self._own_steps.add(head.checkpoint["id"])

    def _is_new_subgraph(self, ns: str, config: RunnableConfig) -> bool:
        # A task's namespace derives from its parent's checkpoint id. If every checkpoint above it was made by
        # this attempt, nobody else can have written there, and a 200-way `Send` needs no 200 queries.
        above = config["configurable"].get("checkpoint_map")
        return bool(
            above
            and ":" in ns.rpartition("|")[2]
            and ns not in self._written_namespaces
            and self._on_write
            and self._loaded_ids.isdisjoint(above.values())
        )

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        for found in await self.ledger.database.on_loop(self._list(config, filter, before, limit)):
            yield found

    async def _list(
        self,
        config: RunnableConfig | None,
        filter: dict[str, Any] | None,
        before: RunnableConfig | None,
        limit: int | None,
    ) -> builtins.list[CheckpointTuple]:
        wanted = config["configurable"] if config else {}
        selection = Selection(wanted.get("checkpoint_ns"), wanted.get("checkpoint_id") or None)
        if before and (bound := _address(before)[1]):
            # A bound in another namespace has no place in this one's order; then the ids' own order decides.
            known = await self.ledger.select(Selection(selection.ns, bound), 1)
            selection = (
                replace(selection, below_seq=known[0].seq) if known else replace(selection, below_id=bound)
            )
        matches: builtins.list[Stored] = []
        size = _PAGE if filter or limit is None else limit
        while limit is None or len(matches) < limit:
            page = await self.ledger.select(selection, size)
            matches += (
                c for c in page if not filter or contains(codec.decode(c.header, self.serde)[1], filter)
            )
            if len(page) < size:
                break
            selection = replace(selection, below_seq=page[-1].seq)
        return await self._tuples(matches[:limit])

    async def _tuples(self, found: Sequence[Stored]) -> builtins.list[CheckpointTuple]:
        for stored in found if self.answering else ():
            stored.writes += await answers.withdrawals(
                self.ledger, self._packer(), stored.writes, self.answering
            )
        writes = [_effective_writes(stored) for stored in found]
        await self.ledger.load(
            [*(p for c in found for p in c.channels.values()), *(w[2] for each in writes for w in each)]
        )
        sharing, tuples = self._packer(), []
        if len(found) > 1:  # a history, which no run starts from
            sharing.share_items()
        for stored, pending in zip(found, writes, strict=True):
            # Even in a history, a `Command`'s update goes through its reducer, which may edit in place.
            is_reduced = any(w[0] == private.NULL_TASK_ID and w[1] not in WRITES_IDX_MAP for w in pending)
            packer = self._packer() if is_reduced else sharing
            checkpoint, metadata = codec.decode(stored.header, self.serde)
            checkpoint["channel_values"] = {
                name: self._unpack(packer, stored.ns, packed) for name, packed in stored.channels.items()
            }
            self._channels[stored.ns, stored.checkpoint_id] = stored.channels
            self._loaded_ids.add(stored.checkpoint_id)
            tuples.append(
                CheckpointTuple(
                    self._config(stored.ns, stored.checkpoint_id),
                    checkpoint,
                    metadata,
                    self._config(stored.ns, stored.parent_id) if stored.parent_id else None,
                    [(task_id, channel, packer.unpack(packed)) for task_id, channel, packed in pending],
                )
            )
            self._ancestors[stored.ns, stored.checkpoint_id] = stored
        return tuples

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, Any]:
        return await self.ledger.database.on_loop(self._delta_history(config, channels))

    async def _delta_history(self, config: RunnableConfig, channels: Sequence[str]) -> Mapping[str, Any]:
        ns, checkpoint_id = _address(config)
        writes: dict[str, builtins.list[tuple[str, str, Packed]]] = {name: [] for name in channels}
        seeds: dict[str, Packed] = {}
        stored = self._ancestors.get((ns, checkpoint_id or ""))
        stored = stored or next(iter(await self.ledger.select(Selection(ns, checkpoint_id), 1)), None)
        while stored and len(seeds) < len(writes) and (stored := await self._parent(stored)):
            for write in reversed(_effective_writes(stored)):
                if write[1] in writes and write[1] not in seeds:
                    writes[write[1]].append(write)
            seeds = {name: stored.channels[name] for name in writes if name in stored.channels} | seeds

        await self.ledger.load([*seeds.values(), *(w[2] for each in writes.values() for w in each)])
        packer = self._packer()
        histories: dict[str, dict[str, Any]] = {
            name: {
                "writes": [(task_id, name, packer.unpack(packed)) for task_id, _, packed in reversed(each)]
            }
            for name, each in writes.items()
        }
        for name, packed in seeds.items():
            histories[name]["seed"] = self._unpack(packer, ns, packed)
        return histories

    async def _parent(self, child: Stored) -> Stored | None:
        if child.parent_id is None:
            return None
        key = (child.ns, child.parent_id)
        for selection in (Selection(child.ns, below_seq=child.seq), Selection(*key)):
            if key not in self._ancestors:
                page = await self.ledger.select(selection, _PAGE)
                self._ancestors.update({(c.ns, c.checkpoint_id): c for c in page})
        return self._ancestors.get(key)

    async def aget_transcript(self, *, config: RunnableConfig, ref: Any) -> Any:
        return await self.ledger.database.on_loop(self._get_transcript(config, ref))

    async def _get_transcript(self, config: RunnableConfig, ref: Any) -> Any:
        ns = _address(config)[0]
        if not self._transcripts.knows(ns, ref):
            await self._get_tuple(config)
        packed = self._transcripts.packed_entries(ns, ref)
        await self.ledger.load([packed])
        return to_transcript(ref, self._packer().unpack(packed))

    def _unpack(self, packer: Packer, ns: str, packed: Packed) -> Any:
        if type(packed) is list and packed[0] == TRANSCRIPT:
            return self._transcripts.reference(ns, packed)
        return packer.unpack(packed)

    def _packer(self) -> Packer:
        return Packer(self.ledger.items, self.serde)

    def _config(self, ns: str, checkpoint_id: str) -> RunnableConfig:
        return {
            "configurable": {
                "thread_id": self.ledger.thread_id,
                "checkpoint_ns": ns,
                "checkpoint_id": checkpoint_id,
            }
        }

    # Sync nodes call these from their threads.

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return self.ledger.database.from_thread(self._put(config, checkpoint, metadata, new_versions))

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        self.ledger.database.from_thread(self._put_writes(config, writes, task_id, task_path))

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self.ledger.database.from_thread(self._get_tuple(config))

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, Any]:
        return self.ledger.database.from_thread(self._delta_history(config, channels))

    def get_transcript(self, *, config: RunnableConfig, ref: Any) -> Any:
        return self.ledger.database.from_thread(self._get_transcript(config, ref))

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        return iter(self.ledger.database.from_thread(self._list(config, filter, before, limit)))


def _address(config: RunnableConfig) -> tuple[str, str | None]:
    configurable = config["configurable"]
    return configurable.get("checkpoint_ns") or "", configurable.get("checkpoint_id") or None


def _effective_writes(stored: Stored) -> list[tuple[str, str, Packed]]:
    """Of writes to the same slot, the last special one wins, and otherwise the first."""
    slots: dict[tuple[str, int], tuple[str, str, int, str, Packed]] = {}
    for task in sorted(stored.writes, key=lambda task: task.seq):
        for position, (channel, packed) in enumerate(task.values):
            index = WRITES_IDX_MAP.get(channel, position)
            if index < 0 or (task.task_id, index) not in slots:
                slots[task.task_id, index] = (task.task_path, task.task_id, index, channel, packed)
    return [(task_id, channel, packed) for _, task_id, _, channel, packed in sorted(slots.values())]
