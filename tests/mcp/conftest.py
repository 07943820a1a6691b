from tests.threads_protocol.clients import client, http, user

__all__ = ["client", "http", "user"]
