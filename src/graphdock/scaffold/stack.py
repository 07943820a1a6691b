"""A project's Compose stack. Only the API is published, and without auth only on loopback."""

import math
import secrets
from pathlib import Path

from graphdock.config.settings import Settings
from graphdock.scaffold.files import (
    Written,
    private_folder,
    render,
    slug_of,
    write_secret,
    write_unless_edited,
)
from graphdock.scaffold.image import Image, config_name, relative_path

# In the order in which Compose looks for them.
_NAMES = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")
_HAND_OVER_S = 15


def compose_file(folder: Path) -> Path:
    return next((folder / name for name in _NAMES if (folder / name).is_file()), folder / _NAMES[0])


def write_stack(settings: Settings, image: Image, *, force: bool) -> list[Written]:
    root = settings.root
    passwords = _write_passwords(root)
    text = render(
        "docker/compose.yaml",
        name=slug_of(settings.name),
        context=_literal(relative_path(image.context, root)),
        dockerfile=_literal(relative_path(image.dockerfile, image.context)),
        has_auth=settings.auth.enabled,
        port=settings.port,
        env_files=[_literal(relative_path(path, root)) for path in settings.env_files],
        passwords=relative_path(passwords.path, root),
        config=_literal(config_name(settings)),
        grace=math.ceil(settings.engine.drain_s) + _HAND_OVER_S,
    )
    return [passwords, write_unless_edited(compose_file(root), text, force=force)]


def _write_passwords(root: Path) -> Written:
    """They are never replaced, because the database's volume keeps the first."""
    path = private_folder(root / ".compose") / "passwords.env"
    if path.exists():
        return Written(path, "unchanged")
    postgres, redis = secrets.token_hex(24), secrets.token_hex(24)
    write_secret(
        path,
        f"POSTGRES_PASSWORD={postgres}\n"
        f"DATABASE_URL=postgresql://postgres:{postgres}@postgres:5432/postgres\n"
        f"REDISCLI_AUTH={redis}\n"
        f"REDIS_URL=redis://:{redis}@redis:6379/0\n",
    )
    return Written(path, "created")


def _literal(text: str) -> str:
    return text.replace("$", "$$")
