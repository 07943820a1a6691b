"""What a command was told. Each instance reads its settings afresh, so a reload sees every change."""

import os
from collections.abc import MutableMapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from graphdock.errors import ConfigError

if TYPE_CHECKING:
    from graphdock.config.settings import Settings


@dataclass(frozen=True)
class Debugger:
    host: str
    port: int
    wait: bool


@dataclass(frozen=True)
class Plan:
    """All that `dev`'s loop needs of the settings. Its children read them, and tell it."""

    host: str
    port: int
    files: tuple[Path, ...]
    folders: tuple[Path, ...]
    """Where the project's Python files are."""
    drain_s: float
    needs_scratch: bool

    @classmethod
    def of(cls, settings: "Settings") -> "Plan":
        of_graphs = [Path(entry.path.rpartition(":")[0]).parent for entry in settings.graphs.values()]
        return cls(
            host=settings.host,
            port=settings.port,
            files=tuple(path for path in (settings.config_path, *settings.env_files) if path),
            folders=(
                settings.root,
                *settings.dependency_folders,
                *map(settings.root.joinpath, dict.fromkeys(of_graphs)),
            ),
            drain_s=settings.engine.drain_s,
            needs_scratch=settings.database.temporary,
        )


@dataclass(frozen=True)
class Launch:
    command: str
    config: Path | None = None
    host: str | None = None
    port: int | None = None
    env_file: Path | None = None
    workers: int | None = None
    role: str | None = None
    postgres: bool = False
    overrides: dict[str, str] = field(default_factory=dict, repr=False)
    studio_url: str | None = None
    ssl_certfile: Path | None = None
    ssl_keyfile: Path | None = None
    debugger: Debugger | None = None
    scratch: Path | None = None
    """A folder that goes when the command ends."""

    def with_scratch(self, stack: ExitStack) -> "Launch":
        if self.scratch:
            return self
        return replace(self, scratch=Path(stack.enter_context(TemporaryDirectory(prefix="graphdock-"))))

    def preview(self) -> "Settings":
        """The settings, with the environment left alone: a child must not inherit an old `.env`."""
        return self.settings(dict(os.environ))

    def settings(self, environ: MutableMapping[str, str] | None = None) -> "Settings":
        from graphdock.config.load import load_settings

        settings = load_settings(
            self.config,
            command=self.command,
            host=self.host,
            port=self.port,
            role=self.role,
            workers=self.workers,
            env_file=self.env_file,
            postgres=self.postgres,
            overrides=self.overrides,
            environ=environ,
        )
        changes: dict[str, Any] = {"ssl_certfile": self.ssl_certfile, "ssl_keyfile": self.ssl_keyfile}
        if self.ssl_certfile or self.ssl_keyfile:
            self._check_certificate()
        if self.studio_url:
            changes["studio_url"] = self.studio_url.rstrip("/")
        if settings.database.temporary and self.scratch:
            settings = settings.stored_in(self.scratch)
        return settings.model_copy(update=changes)

    def _check_certificate(self) -> None:
        import ssl

        if self.ssl_certfile is None:
            raise ConfigError("--ssl-keyfile needs --ssl-certfile.")
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.ssl_certfile, self.ssl_keyfile)
        except OSError as error:
            raise ConfigError(
                f"--ssl-certfile and --ssl-keyfile must be a certificate and its key, in PEM form ({error})."
            ) from None
