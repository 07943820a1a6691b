"""Which database a test runs on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Database:
    """An empty PostgreSQL database or, with no `url`, the SQLite file beside the config."""

    url: str | None = None

    @property
    def kind(self) -> str:
        return "postgres" if self.url else "sqlite"

    @property
    def env(self) -> dict[str, str]:
        return {"DATABASE_URL": self.url} if self.url else {}
