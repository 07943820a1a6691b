"""From a request's credentials to a `Caller`, and from a caller's action to its `Scope`."""
