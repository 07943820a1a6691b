"""The SDK's thread protocol ("v2"): commands, and one numbered stream of events for a thread."""

from graphdock.config.settings import Settings
from graphdock.protocols.sdk.v2.routes import routes
from graphdock.web.routing import Route


def served(settings: Settings) -> list[Route]:
    """Its commands read threads as well as start runs, so removing either group of routes removes it."""
    return list(routes) if settings.v2_streaming and not settings.http.disable_threads else []
