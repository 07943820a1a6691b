"""Positions in a thread's log."""

from graphdock.records import GAP


def room(data: bytes) -> int:
    """How many positions an event takes, so that a protocol can number the several events it becomes."""
    return min(GAP + len(data) // 16, 4096)
