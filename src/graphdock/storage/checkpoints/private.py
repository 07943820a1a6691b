"""LangGraph's private checkpoint types and config keys, named in this one place."""

from typing import Any

from langgraph.checkpoint.serde import types

RESUMING = "__pregel_resuming"
NULL_TASK_ID = "00000000-0000-0000-0000-000000000000"
"""The writer of a `Command`'s update and of a bare resume value."""
DeltaSnapshot: Any = types._DeltaSnapshot
# Transcripts came with langgraph 1.3. Before it, no value has one of these types.
Transcript: Any = getattr(types, "_Transcript", None)
TranscriptEntry: Any = getattr(types, "_TranscriptEntry", None)
TranscriptRef: Any = getattr(types, "_TranscriptRef", None)
TranscriptWrite: Any = getattr(types, "_TranscriptWrite", None)
