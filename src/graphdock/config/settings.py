"""Everything that the server is told, in one frozen object. `graphdock.config.load` builds it."""

import ipaddress
import os
from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr, field_validator

from graphdock.config.checkpointer import Durability
from graphdock.config.file import ConfigFile
from graphdock.config.observability import Logs, Metrics, Traces
from graphdock.config.runtime import Crons, Database, Engine, Limits, Redis
from graphdock.config.section import Variables, variable

Role = Literal["all", "api", "worker"]


def is_langgraph_json(path: Path | None) -> bool:
    """Such a file gets the behaviour of LangChain's server where that differs from Aegra's."""
    return path is not None and path.name.lower() == "langgraph.json"


class Server(Variables):
    host: str = variable(
        "127.0.0.1",
        "HOST IDUN_HOST",
        "The address to bind. Under `serve` with auth, the default is `0.0.0.0`.",
    )
    port: int = variable(2026, "PORT IDUN_PORT", "The port. 0 takes a free one.", ge=0, lt=65536)
    public_url: str | None = variable(
        None, "SERVER_URL", "The URL at which clients reach the server.", pattern=r"^https?://[^/\s]+"
    )
    role: Role = variable("all", "GRAPHDOCK_ROLE", "`api` executes no runs; `worker` serves only probes.")
    workers: int = variable(
        1, "GRAPHDOCK_WORKERS", "Instances that `serve` starts on the port.", gt=0, le=256
    )
    keepalive_s: float = variable(
        5, "KEEPALIVE_INTERVAL_SECS", "Seconds between pings on an idle stream.", gt=0
    )
    v2_streaming: bool = variable(True, "FF_V2_EVENT_STREAMING", "Serve the v2 thread protocol.")
    durability: Durability = variable(
        "async", "AEGRA_CHECKPOINT_DURABILITY", "Replaces `checkpointer.durability`."
    )
    thread_ttl: str | None = variable(
        None,
        "AEGRA_THREAD_TTL LANGGRAPH_THREAD_TTL",
        "Minutes, or a JSON object. Replaces `checkpointer.ttl`.",
    )
    """As written. Read `checkpointer.ttl`, which holds the result."""
    aes_key: SecretStr | None = variable(
        None, "LANGGRAPH_AES_KEY", "Encrypts data at rest: 16, 24 or 32 bytes."
    )
    webhook_secret: SecretStr | None = variable(None, "WEBHOOK_SECRET", "Replaces `webhooks.secret`.")
    """As written. Read `webhooks.secret`, which holds the result."""
    default_a2a_assistant: str | None = variable(
        None, "DEFAULT_A2A_ASSISTANT_ID", "The assistant whose card is at `/.well-known/agent-card.json`."
    )
    project_name: str | None = variable(None, "PROJECT_NAME", "Replaces `name`.")

    @field_validator("aes_key")
    @classmethod
    def _is_an_aes_key(cls, key: SecretStr | None) -> SecretStr | None:
        if key is not None and len(key.get_secret_value().encode()) not in (16, 24, 32):
            raise ValueError("must be 16, 24 or 32 bytes long. `openssl rand -hex 16` makes one")
        return key


class Settings(ConfigFile, Server):
    root: Path = Field(default_factory=Path.cwd)
    """The config file's folder."""
    config_path: Path | None = None
    command: str = "serve"
    host_is_chosen: bool = False
    is_idun: bool = False
    """The file is Idun Engine's: it has one graph, whose id is the agent's name."""
    idun_database: str | None = Field(None, repr=False)
    """Where Idun kept its conversations: a PostgreSQL URL or the path of a SQLite file."""
    env_files: tuple[Path, ...] = ()
    """The dotenv files that count, whether or not they exist."""
    ssl_certfile: Path | None = None
    ssl_keyfile: Path | None = None
    studio_url: str = "https://smith.langchain.com"
    warnings: tuple[str, ...] = ()
    """What start-up should tell the user about these settings."""

    database: Database = Field(default_factory=Database)
    redis: Redis | None = None
    engine: Engine = Field(default_factory=Engine)
    limits: Limits = Field(default_factory=Limits)
    crons: Crons = Field(default_factory=Crons)
    logs: Logs = Field(default_factory=Logs)
    traces: Traces = Field(default_factory=Traces)
    metrics: Metrics = Field(default_factory=Metrics)

    @property
    def is_langgraph_json(self) -> bool:
        return is_langgraph_json(self.config_path)

    @property
    def dependency_folders(self) -> list[Path]:
        """The `dependencies` that are folders, or are written as one. The rest are packages."""
        return [
            self.root / entry
            for entry in (written.replace("\\", "/") for written in self.dependencies)
            if entry.startswith((".", "/")) or os.path.isdir(self.root / entry)
        ]

    @property
    def server_url(self) -> str:
        return self.public_url.rstrip("/") if self.public_url else self.local_url

    @property
    def local_url(self) -> str:
        """The URL that reaches the server from this machine."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        scheme = "https" if self.ssl_certfile else "http"
        return f"{scheme}://[{host}]:{self.port}" if ":" in host else f"{scheme}://{host}:{self.port}"

    @property
    def binds_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"

    def stored_in(self, folder: Path) -> "Settings":
        """These settings, with the SQLite file in that folder."""
        database = self.database.model_copy(update={"sqlite_path": folder / "graphdock.db"})
        return self.model_copy(update={"database": database})
