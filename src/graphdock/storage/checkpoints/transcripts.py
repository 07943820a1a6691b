"""A checkpoint names all the entries of a `TranscriptChannel`, so a fork costs nothing and cannot conflict."""

from typing import Any

from graphdock.storage.checkpoints import private
from graphdock.storage.checkpoints.packing import TRANSCRIPT, Packed, Packer, spans, to_ranges


class Transcripts:
    """The item numbers of each transcript that a saver has met, by namespace and id."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, str], list[int]] = {}

    def pack(self, packer: Packer, ns: str, channel: str, write: Any) -> Packed:
        base = getattr(write, "base", write.head)
        earlier = self._numbers.get((ns, write.transcript_id))
        if earlier is None:
            earlier = self._numbers.get((ns, getattr(write, "parent_transcript_id", None) or ""), [])
        entries = getattr(write, "entries", ())
        numbers = earlier[:base] + packer.number((entry.value for entry in entries), channel)
        if len(numbers) != write.head or any(entry.message_id != entry.value.id for entry in entries):
            raise ValueError(
                f"Transcript {write.transcript_id} does not follow from the checkpoint before it."
            )
        packed = [TRANSCRIPT, to_ranges(numbers), write.transcript_id, write.head]
        self._remember(ns, packed)
        return packed

    def reference(self, ns: str, packed: Packed) -> Any:
        """What a checkpoint holds in place of the entries."""
        self._remember(ns, packed)
        return private.TranscriptRef(*packed[2:])

    def knows(self, ns: str, ref: Any) -> bool:
        return (ns, ref.transcript_id) in self._numbers

    def packed_entries(self, ns: str, ref: Any) -> Packed:
        return [TRANSCRIPT, to_ranges(self._numbers[ns, ref.transcript_id][: ref.head])]

    def _remember(self, ns: str, packed: Packed) -> None:
        _, ranges, transcript_id, head = packed
        if len(self._numbers.get((ns, transcript_id), ())) <= head:
            self._numbers[ns, transcript_id] = [number for span in spans(ranges) for number in span]


def to_transcript(ref: Any, messages: list[Any]) -> Any:
    entries = [private.TranscriptEntry(seq, message.id, message) for seq, message in enumerate(messages, 1)]
    # Claiming later entries makes every writer fork, so an id always stands for one line of entries.
    return private.Transcript(ref.transcript_id, entries, True)
