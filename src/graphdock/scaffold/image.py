"""A project's Dockerfile. The image holds every file that the config names, and none of its secrets."""

import os
import re
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from graphdock.config.settings import Settings
from graphdock.errors import ConfigError
from graphdock.scaffold.files import Written, render, write, write_unless_edited
from graphdock.scaffold.origin import vendor_wheel

_OTHER_LOCKS = ("poetry.lock", "pdm.lock", "Pipfile.lock")
_IGNORE_BEGIN, _IGNORE_END = "# graphdock: begin\n", "# graphdock: end\n"


@dataclass(frozen=True)
class Image:
    context: Path
    """The folder to build from: the nearest that holds everything."""
    dockerfile: Path
    written: list[Written]
    notes: list[str]


class Place(NamedTuple):
    outside: str
    """From the build context, ending in a slash unless it is the context itself."""
    inside: str


def write_image(settings: Settings, dockerfile: Path, *, force: bool) -> Image:
    if settings.pip_config_file:
        raise ConfigError(
            "pip_config_file: the image installs with uv, which would ask the public index for your private "
            "packages. Name your index under [[tool.uv.index]] in pyproject.toml, and remove the key."
        )
    root = settings.root
    project = (root / settings.source.root).resolve() if settings.source else root
    named = sorted({project, *_named_paths(settings)})
    folders = _outermost([root, *(path if path.is_dir() else _package_of(path) for path in named)])
    context = Path(os.path.commonpath(folders))

    def place(folder: Path) -> Place:
        relative = folder.relative_to(context).as_posix()
        return Place("" if relative == "." else f"{relative}/", str(PurePosixPath("/app", relative)))

    notes: list[str] = []
    locked = (project / "uv.lock").is_file()
    wheel = vendor_wheel(root)
    text = render(
        "docker/Dockerfile",
        base=_base_image(settings, project, notes),
        own_lines=settings.dockerfile_lines,
        lock=place(project) if locked else None,
        package=settings.source and settings.source.package,
        folders=map(place, folders),
        project=place(root),
        requirement=f"graphdock{_extras(settings, project)} @ ./{relative_path(wheel.path, root)}",
        installs=list(_installs(settings, project, locked, notes)),
        config=config_name(settings),
        port=settings.port,
        ready_path=f"{settings.http.mount_prefix}/ready",
    )
    ignores = _write_ignores(settings, context, [*named, wheel.path, root / config_name(settings)])
    return Image(
        context, dockerfile, [wheel, ignores, write_unless_edited(dockerfile, text, force=force)], notes
    )


def config_name(settings: Settings) -> str:
    assert settings.config_path is not None
    return settings.config_path.name


def relative_path(path: Path, start: Path) -> str:
    return Path(os.path.relpath(path, start)).as_posix()


def _named_paths(settings: Settings) -> Iterator[Path]:
    """The files and folders of the project's code. What else the config names is a module or a model."""
    guards = [*settings.guardrails.input, *settings.guardrails.output]
    references = [
        *(graph.path for graph in settings.graphs.values()),
        settings.auth.path,
        settings.http.app,
        settings.store.index and settings.store.index.embed,
        settings.guardrails.model,
        *(reference for guard in guards for reference in (guard.path, guard.model)),
    ]
    files = [reference.rpartition(":")[0] for reference in references if reference]
    for name in (written.replace("\\", "/") for written in [*files, *settings.dependencies]):
        path = settings.root / name
        if _is_path(name) and not path.exists() and not path.with_suffix(".py").exists():
            raise ConfigError(f"{settings.config_path} names {name}, which does not exist. Correct the path.")
        if Path(name).is_absolute():
            raise ConfigError(
                f"{settings.config_path} names {name}, which would not be found in an image. "
                "Write the path from the config's folder."
            )
        if name and (path.exists() or _is_path(name)):
            yield Path(os.path.normpath(path))


def _is_path(name: str) -> bool:
    return name.startswith(".") or name.endswith(".py") or Path(name).is_absolute()


def _package_of(file: Path) -> Path:
    """The folder that `file` can import from."""
    folder = file.parent
    while (folder / "__init__.py").is_file() and (folder.parent / "__init__.py").is_file():
        folder = folder.parent
    return folder


def _outermost(folders: list[Path]) -> list[Path]:
    return sorted({folder for folder in folders if not any(other in folder.parents for other in folders)})


def _base_image(settings: Settings, project: Path, notes: list[str]) -> str:
    if settings.base_image and not settings.base_image.startswith("langchain/"):
        return settings.base_image
    if settings.base_image:
        notes.append(f"base_image is not used: {settings.base_image} holds LangChain's own server.")
    pinned = project / ".python-version"
    written = settings.python_version or (pinned.read_text("utf-8-sig") if pinned.is_file() else "")
    found = re.search(r"3\.(\d+)(\.\d+)?", written or f"3.{sys.version_info.minor}")
    if not found or int(found[1]) < 11:
        source = "python_version" if settings.python_version else pinned
        raise ConfigError(f'{source} is {written.strip()!r}. graphdock needs "3.11" or later.')
    return f"python:{found[0]}-slim"


def _extras(settings: Settings, project: Path) -> str:
    """Those that the settings need, and those that the project asks for."""
    guards = [*settings.guardrails.input, *settings.guardrails.output]
    needed = {
        "search": settings.store.index or settings.guardrails.model or any(guard.model for guard in guards),
        "otel": settings.traces.targets
        or settings.traces.exporters
        or settings.traces.console
        or settings.observability,
        "mcp": settings.mcp_servers,
        "crypto": settings.aes_key or settings.auth.oidc,
    }
    extras = {name for name, wanted in needed.items() if wanted}
    for manifest in (project / "pyproject.toml", project / "requirements.txt"):
        for names in re.findall(r"graphdock ?\[(.*?)\]", _read(manifest)):
            extras.update(re.findall(r"[\w-]+", names))
    return f"[{','.join(sorted(extras))}]" if extras else ""


def _installs(settings: Settings, project: Path, locked: bool, notes: list[str]) -> Iterator[str]:
    """The arguments of `uv pip install` for all that no uv.lock covers."""
    folders = [] if locked else [project]
    if not locked and not (project / "requirements.txt").is_file():
        theirs = next((name for name in _OTHER_LOCKS if (project / name).is_file()), None)
        advice = f"Export {theirs} to requirements.txt" if theirs else "Run `uv lock`"
        notes.append(f"There is no uv.lock, so each build takes the newest versions. {advice} to pin them.")
    for dependency in settings.dependencies:
        folder = Path(os.path.normpath(settings.root / dependency.replace("\\", "/")))
        if folder.is_dir():
            folders += [folder] if folder != project else []
        elif "/" in dependency and ":" not in dependency:
            raise ConfigError(f"dependencies: {dependency} is neither a folder nor a package's name or URL.")
        else:
            yield dependency
    for folder in dict.fromkeys(folders):
        path = f"./{relative_path(folder, settings.root)}".removesuffix("/.")
        try:
            manifest = tomllib.loads(_read(folder / "pyproject.toml"))
        except tomllib.TOMLDecodeError as error:
            raise ConfigError(f"{folder / 'pyproject.toml'} is not valid TOML: {error}.") from None
        if (folder / "requirements.txt").is_file():
            yield from ("-r", f"{path}/requirements.txt")
        if (
            "build-system" in manifest
            or "setuptools" in manifest.get("tool", {})
            or (folder / "setup.py").is_file()
        ):
            yield from ("-e", path)
        elif "project" in manifest:
            yield from ("-r", f"{path}/pyproject.toml")


def _write_ignores(settings: Settings, context: Path, needed: list[Path]) -> Written:
    """Our block of `.dockerignore` comes last, so that it wins over the user's own lines."""
    database = settings.database
    private = [*settings.env_files, database.data_dir, Path(f"{database.sqlite_path}*")]
    if settings.idun_database and "://" not in settings.idun_database:
        private.append(Path(f"{settings.idun_database}*"))

    def inside(paths: list[Path]) -> list[str]:
        names = (relative_path(path, context) for path in paths)
        return sorted({name for name in names if name != "." and not name.startswith("../")})

    path = context / ".dockerignore"
    theirs = re.sub(f"(?s){_IGNORE_BEGIN}.*?{_IGNORE_END}", "", _read(path)).strip()
    # Naming a folder would bring back all that the user's lines leave out of it.
    files = inside([file for file in needed if file.is_file()])
    ours = render("docker/dockerignore", needed=files, private=inside(private))
    return write(path, f"{theirs}\n\n{_IGNORE_BEGIN}{ours}{_IGNORE_END}".lstrip(), replace=True)


def _read(path: Path) -> str:
    return path.read_text("utf-8-sig") if path.is_file() else ""
