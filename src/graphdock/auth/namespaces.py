"""Unless a handler says otherwise, a user's store items live under a prefix that no other user can name."""

from collections.abc import Mapping, Sequence

from graphdock.auth.caller import User
from graphdock.errors import Refused

Namespace = tuple[str, ...]

# A label cannot hold a dot, and `*` is a wildcard. `%` is escaped too, so that two names never share a label.
_ESCAPES = str.maketrans({"%": "%25", ".": "%2E", "*": "%2A", "\x00": "%00"})


def label_of(name: str) -> str:
    return name.translate(_ESCAPES)


def private_namespace(user: User, given: Namespace, scopes: Mapping[str, Sequence[str]]) -> Namespace:
    """`given` under the user's prefix. One that is there already, as in a reply, stays as it is."""
    if given and given[0] in scopes:
        prefix = (given[0], *(_attribute(user, given[0], name) for name in scopes[given[0]]))
        rest = given[1:]
    else:
        prefix, rest = ("users", label_of(user.identity)), given
    return given if given[: len(prefix)] == prefix else prefix + rest


def _attribute(user: User, scope: str, name: str) -> str:
    value = user.get(name)
    if value is None or value == "":
        raise Refused(f"The namespace {scope!r} needs a user who has {name!r}. store.scopes sets this.")
    return label_of(str(value))
