"""The variables that shape an instance: its database, Redis, engine, limits and crons."""

from pathlib import Path
from typing import Self

from pydantic import model_validator

from graphdock.config.section import Variables, variable


class Database(Variables):
    url: str | None = variable(
        None,
        "DATABASE_URL DATABASE_URI",
        "A PostgreSQL URL, or `sqlite:///path` for another place of the embedded database.",
        repr=False,
    )
    """Once loaded: PostgreSQL's URL as the user wrote it, or None for SQLite."""
    data_dir: Path = variable(
        Path(".graphdock"), "GRAPHDOCK_DATA_DIR", "The embedded database's folder, from the config's folder."
    )
    schema_name: str = variable(
        "graphdock",
        "DATABASE_SCHEMA",
        "The PostgreSQL schema of all tables.",
        pattern=r"^[a-z_][a-z0-9_]{0,62}$",
    )
    pool_size: int = variable(
        8,
        "DATABASE_POOL_SIZE LANGGRAPH_MAX_POOL_SIZE SQLALCHEMY_POOL_SIZE",
        "The most pooled connections of one instance.",
        gt=0,
    )
    migrate_on_startup: bool = variable(
        True, "RUN_MIGRATIONS_ON_STARTUP", "Bring the schema up to date at start."
    )

    required: bool = variable(
        False, "REQUIRE_DATABASE_URL", "Refuse to start on the default SQLite file. Images set it."
    )

    sqlite_path: Path = Path(".graphdock/graphdock.db")
    temporary: bool = False
    """Idun's `memory` checkpointer: the SQLite file is kept only while the server runs."""

    @property
    def schema(self) -> str:  # type: ignore[override]  # pydantic warns of a field by this name
        return self.schema_name


class PostgresParts(Variables):
    host: str = variable("localhost", "POSTGRES_HOST", "With the next four, stands for `DATABASE_URL`.")
    port: int = variable(5432, "POSTGRES_PORT", "PostgreSQL's port.", gt=0, lt=65536)
    user: str = variable("postgres", "POSTGRES_USER", "Its user.")
    password: str = variable("postgres", "POSTGRES_PASSWORD", "Its password.", repr=False)
    name: str = variable("aegra", "POSTGRES_DB", "Its database.")


class Redis(Variables):
    enabled: bool = variable(False, "REDIS_BROKER_ENABLED", "Wake other instances through Redis.")
    url: str = variable("redis://localhost:6379/0", "REDIS_URL REDIS_URI", "Redis's URL.", repr=False)
    prefix: str = variable("graphdock:", "REDIS_CHANNEL_PREFIX", "Starts the name of every channel.")
    health_check_s: float = variable(
        30, "REDIS_HEALTH_CHECK_INTERVAL", "Seconds between pings when idle.", ge=0
    )


class Engine(Variables):
    worker_count: int = variable(3, "WORKER_COUNT", "See `MAX_CONCURRENT_RUNS`.", gt=0)
    jobs_per_worker: int = variable(10, "N_JOBS_PER_WORKER", "See `MAX_CONCURRENT_RUNS`.", gt=0)
    max_runs: int = variable(
        1000,
        "MAX_CONCURRENT_RUNS",
        "Runs that one instance executes at once. If only `WORKER_COUNT` or `N_JOBS_PER_WORKER` is set, "
        "it is their product.",
        gt=0,
    )
    heartbeat_s: float = variable(
        2, "HEARTBEAT_INTERVAL_SECONDS", "Seconds between an instance's signs of life.", gt=0
    )
    lease_s: float = variable(
        8,
        "LEASE_DURATION_SECONDS",
        "Seconds of silence after which its runs are taken over. More than twice the heartbeat; "
        "if only one of the two is set, the other follows.",
        gt=0,
    )
    drain_s: float = variable(
        30, "WORKER_DRAIN_TIMEOUT", "Seconds that runs get to stop at shutdown; 2 under `dev`.", ge=0
    )
    run_timeout_s: float = variable(3600, "BG_JOB_TIMEOUT_SECS", "Seconds after which a run times out.", gt=0)
    max_retries: int = variable(3, "BG_JOB_MAX_RETRIES", "How often a run is resumed after a crash.", ge=0)
    poll_s: float = variable(1, "POSTGRES_POLL_INTERVAL_SECONDS", "Seconds between looks at the queue.", gt=0)
    event_retention_s: float = variable(
        600, "EVENT_RETENTION_SECONDS", "Seconds for which a finished run's stream can be replayed.", ge=0
    )

    @model_validator(mode="after")
    def _fill_in_what_follows(self) -> Self:
        given, values = self.model_fields_set, self.__dict__
        if "max_runs" not in given and given & {"worker_count", "jobs_per_worker"}:
            values["max_runs"] = self.worker_count * self.jobs_per_worker
        if "lease_s" not in given:
            values["lease_s"] = max(self.lease_s, 4 * self.heartbeat_s)
        elif "heartbeat_s" not in given:
            values["heartbeat_s"] = min(self.heartbeat_s, self.lease_s / 4)
        if self.lease_s <= 2 * self.heartbeat_s:
            raise ValueError("LEASE_DURATION_SECONDS must be more than twice HEARTBEAT_INTERVAL_SECONDS")
        return self


class Limits(Variables):
    body_bytes: int = variable(64 * 1024 * 1024, "MAX_BODY_BYTES", "The largest request body.", gt=0)
    json_depth: int = variable(200, "MAX_JSON_DEPTH", "The deepest nesting of a request's JSON.", gt=0)
    page: int = variable(1000, "MAX_SEARCH_LIMIT", "The largest `limit` of a search or list.", gt=0)
    id_length: int = variable(256, "MAX_ID_LENGTH", "The longest id that a client may choose.", ge=36)


class Crons(Variables):
    enabled: bool = variable(True, "CRON_ENABLED", "Whether this instance fires crons.")
    max_per_user: int = variable(100, "CRON_MAX_PER_USER", "Crons that one user may have; 0 is no cap.", ge=0)
    allow_seconds: bool = variable(True, "CRON_ALLOW_SECONDS_SCHEDULE", "Accept six fields, seconds first.")
    batch_size: int = variable(100, "CRON_TICK_BATCH_SIZE", "Due crons that are claimed at a time.", gt=0)
    max_payload_bytes: int = variable(
        65_536, "CRON_MAX_PAYLOAD_BYTES", "The largest run that a cron may hold.", gt=0
    )
