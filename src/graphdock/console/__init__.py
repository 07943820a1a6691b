"""The built-in web console: static files, and the two services that they leave to Python."""

from graphdock.console.routes import served

__all__ = ["served"]
