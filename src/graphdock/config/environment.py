"""Finding the config file, and the variables that a project's files add to those of the shell."""

import io
from collections.abc import Mapping
from pathlib import Path

from dotenv.parser import parse_stream
from dotenv.variables import parse_variables

from graphdock.errors import ConfigError

CONFIG_NAMES = ("aegra.json", "langgraph.json", "config.yaml", "config.yml")
CONFIG_VARIABLES = ("AEGRA_CONFIG", "IDUN_CONFIG_PATH")

WITHOUT_EFFECT = {
    "AUTH_TYPE": "The `auth` key alone decides.",
    "DEBUG": "Replies never carry tracebacks. `LOG_LEVEL=DEBUG` logs more.",
    "VERSION": "`/info` gives graphdock's own version.",
    "DB_ECHO_LOG": "Statements carry users' data, and are not logged.",
    "SQLALCHEMY_MAX_OVERFLOW LANGGRAPH_MIN_POOL_SIZE": "There is one pool, of `DATABASE_POOL_SIZE` at most.",
    "REDIS_MAX_CONNECTIONS REDIS_RETRY_ATTEMPTS": "Redis only wakes instances, and a lost wake-up "
    "costs a poll.",
    "WORKER_QUEUE_KEY BLPOP_TIMEOUT_SECONDS BLOCKING_SOCKET_TIMEOUT_SECONDS": "The queue is a table.",
    "REAPER_INTERVAL_SECONDS STUCK_PENDING_THRESHOLD_SECONDS": "Runs are taken over as soon as a lease ends.",
    "CRON_POLL_INTERVAL_SECONDS": "A cron fires at its time.",
    "CRON_CLAIM_DURATION_SECONDS": "A firing is one transaction, so no claim is held.",
    "REDIS_PORT": "Only Aegra's Compose file reads it.",
}
"""Aegra's variables that have no meaning here, with the reason."""


def find_config(given: Path | None, variables: Mapping[str, str]) -> Path | None:
    """One that is named must exist: a typo must not serve another file, perhaps with no auth."""
    named = [("--config", given), *((name, variables.get(name)) for name in CONFIG_VARIABLES)]
    for origin, value in named:
        if value:
            path = Path(value).expanduser().absolute()
            if found := (_config_in(path) if path.is_dir() else path.exists() and path):
                return found.parent.resolve() / found.name
            raise ConfigError(
                f"{origin} names {value}, but there is no config file at {path}. Correct the path."
            )
    return _config_in(Path.cwd())


def _config_in(folder: Path) -> Path | None:
    return next((folder / name for name in CONFIG_NAMES if (folder / name).is_file()), None)


def read_dotenv(path: Path, shell: Mapping[str, str]) -> dict[str, str]:
    """The variables of a dotenv file. A broken line is an error, since it may name the database."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}.") from None
    values: dict[str, str] = {}
    for binding in parse_stream(io.StringIO(text)):
        written = binding.original.string
        if binding.error or "\0" in written:
            line = binding.original.line + written[: len(written) - len(written.lstrip())].count("\n")
            raise ConfigError(f"{path}: line {line} is not of the form NAME=value. Correct or remove it.")
        if binding.key and binding.value is not None:
            known = {**shell, **values}
            values[binding.key] = "".join(part.resolve(known) for part in parse_variables(binding.value))
    return values


def for_settings(variables: Mapping[str, str]) -> dict[str, str]:
    """`variables` as the settings read them: names in any case, and a blank value is no value."""
    filled = {name: value.strip() for name, value in variables.items() if value.strip()}
    return {name.upper(): value for name, value in filled.items()} | {
        name: value for name, value in filled.items() if name.isupper()
    }
