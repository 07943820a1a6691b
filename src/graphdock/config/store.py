"""The `store` section."""

from pydantic import field_validator

from graphdock.config.section import REQUIRED, Section, key


class StoreIndex(Section):
    dims: int = key(REQUIRED, "The length of a vector.", gt=0)
    embed: str = key(
        REQUIRED, "`provider:model`, or `./file.py:name` of a function or an `Embeddings`.", min_length=1
    )
    fields: list[str] = key(["$"], "JSON paths of the text to embed. `$` is the whole value.")


class StoreTtl(Section):
    default_ttl: float | None = key(
        None, "Minutes that an item lives, unless it has its own `ttl`.", gt=0, le=10**9
    )
    refresh_on_read: bool = key(True, "Reading an item restarts its time.")
    sweep_interval_minutes: float = key(5, "Minutes between deletions of expired items.", gt=0)


class Store(Section):
    index: StoreIndex | None = key(None, "Semantic search.")
    ttl: StoreTtl = key(StoreTtl, "Expiry of items.")
    scopes: dict[str, list[str]] = key(
        dict, 'Shared namespaces: with `{"orgs": ["org_id"]}`, `orgs` over HTTP is `orgs/<user.org_id>`.'
    )

    @field_validator("scopes")
    @classmethod
    def _usable_scopes(cls, scopes: dict[str, list[str]]) -> dict[str, list[str]]:
        if "users" in scopes:
            raise ValueError("`users` is reserved for each user's own items. Choose another name")
        for name, attributes in scopes.items():
            if not attributes:
                raise ValueError(f'`{name}` needs at least one attribute of the user, such as ["org_id"]')
        return scopes
