"""One way out for our logs, the project's and its libraries'. A traceback never shows local variables."""

import io
import logging
import sys
from contextlib import suppress
from typing import Any

import structlog
from structlog.typing import EventDict, Processor

from graphdock import wire
from graphdock.config.settings import Settings
from graphdock.telemetry.secrets import current_run, secrets_of

# These log a line for each request or file at INFO, and at DEBUG they log headers, which hold credentials.
_CHATTY = (
    "httpx",
    "httpx2",
    "httpcore",
    "httpcore2",
    "openai",
    "anthropic",
    "urllib3",
    "websockets",
    "watchfiles",
    "asyncio",
    "uvicorn",
)
_LAST = {name: rank for rank, name in enumerate(("graph_id", "thread_id", "run_id", "request_id"))}


def configure_logs(settings: Settings) -> None:
    """Give uvicorn `log_config=None`, so that its logs come this way too."""
    level = logging.getLevelNamesMapping()[settings.logs.level]
    as_text = _wants_text(settings)
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr.reconfigure(encoding=None if as_text else "utf-8", errors="backslashreplace")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    annotate: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper(fmt="%H:%M:%S", utc=False)
        if as_text
        else structlog.processors.TimeStamper(fmt="iso"),
    ]
    render: list[Processor] = [
        structlog.processors.format_exc_info,
        _hide_secrets,
        *(_text(settings) if as_text else [_json]),
    ]

    handler = _Handler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*annotate, structlog.stdlib.ExtraAdder()],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *render],
        )
    )
    root = logging.getLogger()
    root.handlers = [*(other for other in root.handlers if not isinstance(other, _Handler)), handler]
    root.setLevel(level)
    for name in _CHATTY:
        logging.getLogger(name).setLevel(max(level, logging.WARNING))
    logging.captureWarnings(True)
    structlog.configure(
        processors=[
            *annotate,
            _shortcut(handler, render),
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.stdlib.LoggerFactory(),
        cache_logger_on_first_use=True,
    )


class _Handler(logging.StreamHandler):  # type: ignore[type-arg]
    """Marks our handler, so that configuring again replaces it and leaves others alone."""


def _shortcut(handler: _Handler, render: list[Processor]) -> Processor:
    """Writes our routine lines itself while nobody else listens. A `LogRecord` costs a fifth of a small request."""
    root = logging.getLogger()

    def write(logger: Any, method: str, event: EventDict) -> EventDict:
        if method != "info" or root.handlers != [handler] or not logger.name.startswith("graphdock."):
            return event
        if logger.isEnabledFor(logging.INFO):
            line: Any = event
            for step in render:
                line = step(logger, method, line)
            with suppress(OSError, ValueError):  # as in `logging`, a log that cannot be written fails nothing
                handler.stream.write(f"{line}\n")
                handler.stream.flush()
        raise structlog.DropEvent

    return write


def _hide_secrets(_logger: Any, _method: str, event: EventDict) -> EventDict:
    if "exception" in event and (run := current_run.get()):
        event["exception"] = secrets_of(run).hide(event["exception"])
    return event


def _wants_text(settings: Settings) -> bool:
    if settings.logs.format:
        return settings.logs.format == "text"
    if settings.logs.mode:
        return settings.logs.mode.upper() in ("LOCAL", "DEVELOPMENT")
    return settings.command != "serve" or sys.stderr.isatty()


def _text(settings: Settings) -> list[Processor]:
    hidden = ("logger", "request_id") if settings.logs.verbosity == "standard" else ()

    def trim(_logger: Any, _method: str, event: EventDict) -> EventDict:
        names = sorted(event, key=lambda name: _LAST.get(name, -1))
        return {name: event[name] for name in names if name not in (*hidden, "color_message")}

    colors = sys.stderr.isatty() and sys.platform != "win32"
    return [
        trim,
        structlog.dev.ConsoleRenderer(
            colors=colors, sort_keys=False, exception_formatter=structlog.dev.plain_traceback
        ),
    ]


def _json(_logger: Any, _method: str, event: EventDict) -> str:
    event.pop("color_message", None)
    return wire.dumps(event).decode()
