"""Dispatches, executes and recovers runs; reads and writes graph state."""
