"""Files, variables and flags to `Settings`. A flag beats a variable, and a variable beats the config file."""

import json
import os
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any

from graphdock.config.checkpointer import Checkpointer, ThreadTtl
from graphdock.config.database import choose_database, has_postgres_parts, sqlite_file
from graphdock.config.document import Unknown, look_up, read_document, respell, validated
from graphdock.config.environment import CONFIG_NAMES, find_config, for_settings, read_dotenv
from graphdock.config.file import ConfigFile
from graphdock.config.idun import IdunKeys
from graphdock.config.keys import read_keys
from graphdock.config.observability import Logs, Metrics, Traces
from graphdock.config.runtime import Crons, Engine, Limits, Redis
from graphdock.config.section import Variables
from graphdock.config.settings import Server, Settings, is_langgraph_json
from graphdock.errors import ConfigError

GROUPS: dict[str, type[Variables]] = {
    "engine": Engine,
    "limits": Limits,
    "crons": Crons,
    "logs": Logs,
    "traces": Traces,
    "metrics": Metrics,
}
"""The fields of `Settings` that are read from variables and nothing else."""

_WITHOUT_CONFIG = ("db", "import")


def load_settings(
    config: Path | None = None,
    *,
    command: str = "serve",
    host: str | None = None,
    port: int | None = None,
    role: str | None = None,
    workers: int | None = None,
    env_file: Path | None = None,
    postgres: bool = False,
    overrides: Mapping[str, str] | None = None,
    environ: MutableMapping[str, str] | None = None,
) -> Settings:
    """Read the settings, and add the project's variables to `environ` (the process's own by default).

    `overrides` are variables that beat all others. `postgres` makes `POSTGRES_*` count under `dev`.
    """
    environ = os.environ if environ is None else environ
    if env_file and not env_file.exists():
        raise ConfigError(f"--env-file names {env_file}, which does not exist. Correct the path.")
    path = _config_path(config, env_file, environ, command)
    document = read_document(path) if path else {}
    root, warnings = path.parent if path else Path.cwd(), list[str]()

    env_files = _add_project_variables(environ, document, path, env_file, command, warnings)
    environ.update(overrides or {})
    flags = {"HOST": host, "PORT": port, "GRAPHDOCK_ROLE": role, "GRAPHDOCK_WORKERS": workers}
    variables = for_settings(environ) | {name: str(flag) for name, flag in flags.items() if flag is not None}

    if command == "dev":
        variables.setdefault("WORKER_DRAIN_TIMEOUT", "2")  # a reload should not wait for a slow node
        variables.setdefault("LOG_VERBOSITY", "standard")

    file, idun = read_keys(document, path, environ, warnings) if path else (ConfigFile(), None)
    server = validated(Server, variables, variables)
    redis = validated(Redis, variables, variables)
    saver = idun.agent.config.checkpointer if idun else None
    values: dict[str, Any] = {
        **dict(file),
        **dict(server),
        **{name: validated(group, variables, variables) for name, group in GROUPS.items()},
        **_where_both_speak(file, server, idun, path, command, warnings),
        "name": server.project_name or file.name or root.name,
        "root": root,
        "config_path": path,
        "command": command,
        "env_files": env_files,
        "host_is_chosen": "host" in server.model_fields_set,
        "is_idun": idun is not None,
        "redis": redis if redis.enabled else None,
        "database": choose_database(variables, root, saver, use_parts=postgres or command != "dev"),
    }
    if saver and saver.type != "memory":
        is_file = saver.type == "sqlite"
        values["idun_database"] = str(sqlite_file(saver.db_url, root, "db_url")) if is_file else saver.db_url
    if saver and values["database"].url not in (None, saver.db_url):
        warnings.append(
            f"{path}: agent.config.checkpointer is not used, because the environment names PostgreSQL."
        )
    settings = Settings.model_construct(**values)
    _check_deployment(settings, postgres)
    warnings.extend(_advice(settings, variables, postgres))
    return settings.model_copy(update={"warnings": tuple(warnings)})


def _config_path(
    config: Path | None, env_file: Path | None, shell: Mapping[str, str], command: str
) -> Path | None:
    dotenv = env_file or Path(".env")
    early = read_dotenv(dotenv, shell) if config is None and dotenv.is_file() else {}
    path = find_config(config, for_settings({**early, **shell}))
    if path is None and command not in _WITHOUT_CONFIG:
        raise ConfigError(
            f"There is no config file in {Path.cwd()} (looked for {', '.join(CONFIG_NAMES)}). "
            "Name one with --config, or start a project with `graphdock init`."
        )
    return path


def _add_project_variables(
    environ: MutableMapping[str, str],
    document: dict[str, Any],
    path: Path | None,
    env_file: Path | None,
    command: str,
    warnings: list[str],
) -> tuple[Path, ...]:
    """Add the variables of the dotenv files and of `env`, and return the files that count."""
    root = path.parent if path else Path.cwd()
    written = look_up(document, "env")
    env = validated(ConfigFile, {"env": written}, environ, str(path)).env if written else {}
    beside = root / ".env"
    dotenv = env_file or (beside if beside.is_file() or not Path(".env").is_file() else Path(".env"))
    files = [dotenv.absolute()]
    plain = read_dotenv(dotenv, environ) if env_file or dotenv.is_file() else {}
    if isinstance(env, str):
        files.append(root / env)
        if not files[-1].exists():
            warnings.append(f"{path}: env names {env}, which does not exist.")
        env = read_dotenv(files[-1], environ) if files[-1].exists() else {}
    # `langgraph dev` lets `env` beat the shell. In production a stray file could then redirect the database.
    env_wins = command == "dev" and is_langgraph_json(path) and not env_file
    for name, value in ({**env, **plain} if env_file else {**plain, **env}).items():
        if not name or "=" in name or "\0" in name + value:
            raise ConfigError(f"{path}: env: {name!r} cannot be an environment variable.")
        if name not in environ or (env_wins and name in env):
            try:
                environ[name] = value
            except UnicodeEncodeError:
                raise ConfigError(
                    f"The value of {name} does not fit this system's encoding. Set PYTHONUTF8=1."
                ) from None
    return tuple(dict.fromkeys(files))


def _where_both_speak(
    file: ConfigFile,
    server: Server,
    idun: IdunKeys | None,
    path: Path | None,
    command: str,
    warnings: list[str],
) -> dict[str, Any]:
    """The settings that depend on both the file and the variables."""
    given = server.model_fields_set
    durability = server.durability if "durability" in given else file.checkpointer.durability
    ttl = _thread_ttl(server.thread_ttl, warnings) if server.thread_ttl else file.checkpointer.ttl
    checkpointer: Checkpointer = file.checkpointer.model_copy(update={"durability": durability, "ttl": ttl})
    result: dict[str, Any] = {
        "durability": durability,
        "checkpointer": checkpointer,
        "host": server.host.strip("[]"),
    }
    if "host" not in given and command != "dev" and file.auth.enabled:
        result["host"] = "0.0.0.0"
    if "port" not in given and idun:
        result["port"] = idun.server.api.port
    if "scope" not in file.auth.model_fields_set and is_langgraph_json(path):
        result["auth"] = file.auth.model_copy(update={"scope": "handlers"})
    if server.webhook_secret:
        result["webhooks"] = file.webhooks.model_copy(update={"secret": server.webhook_secret})
    if command == "dev":
        result |= {"role": "all", "workers": 1}
    return result


def _thread_ttl(text: str, warnings: list[str]) -> ThreadTtl:
    source = "AEGRA_THREAD_TTL (or LANGGRAPH_THREAD_TTL)"
    try:
        data = json.loads(text) if text.startswith("{") else {"default_ttl": float(text)}
    except ValueError:
        raise ConfigError(f'{source}: must be minutes, or JSON such as {{"default_ttl": 60}}.') from None
    unknown: list[Unknown] = []
    data = respell(ThreadTtl, data, source, unknown)
    warnings.extend(map(str, unknown))
    return validated(ThreadTtl, data, {}, source)


def _check_deployment(settings: Settings, postgres: bool) -> None:
    if settings.database.url or postgres or settings.command in _WITHOUT_CONFIG:
        return
    shared = {
        "--workers": settings.workers > 1,
        "--role": settings.role != "all",
        "REDIS_BROKER_ENABLED": settings.redis is not None,
    }
    for name, wanted in shared.items():
        if wanted:
            raise ConfigError(
                f"{name} needs PostgreSQL, because the embedded database serves one process. "
                f"Set DATABASE_URL, or leave out {name}."
            )


def _advice(settings: Settings, variables: Mapping[str, str], postgres: bool) -> list[str]:
    if settings.command in _WITHOUT_CONFIG:
        return []
    advice = [
        f"{settings.config_path}: dependencies: there is no folder {folder}."
        for folder in settings.dependency_folders
        if not folder.exists()
    ]
    if not settings.graphs:
        advice.append(f"{settings.config_path} names no graphs.")
    if not settings.auth.enabled and not settings.binds_loopback and settings.role != "worker":
        advice.append(
            f"There is no auth, so anyone who can reach {settings.host} can run your graphs and read "
            "every thread. Add `auth` to the config, or set HOST or --host to 127.0.0.1."
        )
    if not settings.database.url and not postgres and has_postgres_parts(variables):
        advice.append(
            "POSTGRES_* is set, but the embedded database serves. Under `dev` it counts only with --postgres."
        )
    return advice
