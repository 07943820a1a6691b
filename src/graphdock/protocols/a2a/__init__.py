"""Assistants as A2A agents, in versions 1.0 and 0.3. A context is a thread, and a task is its runs."""

from graphdock.protocols.a2a.routes import routes

__all__ = ["routes"]
