"""Positions in a thread's log."""


def room(data: bytes) -> int:
    """How many positions an event takes, so that a protocol can number the several events it becomes."""
    return min(64 + len(data) // 16, 4096)
