"""Noticing edits to a project: its Python files, its config and its dotenv files."""

import os
from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from importlib.util import cache_from_source
from pathlib import Path

import watchfiles

from graphdock.cli.launch import Plan


def watch_project(plan: Plan, tick_s: float) -> Generator[list[str], None, None]:
    """The names of changed files, or an empty list after `tick_s` without any."""
    named = set(map(str, plan.files))
    while True:
        # Folder by folder, so that a virtual environment or the database costs nothing.
        folders = _source_folders(plan.folders)
        watched = {*folders, *filter(os.path.isdir, map(os.path.dirname, named))}
        events = watchfiles.watch(
            *watched,
            watch_filter=None,
            recursive=False,
            debounce=400,
            rust_timeout=int(tick_s * 1000),
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        # A folder may go between being listed and being watched.
        with closing(events), suppress(FileNotFoundError):
            for batch in events:
                paths = {path for _, path in batch}
                fresh = [
                    path for kind, path in batch if kind == watchfiles.Change.added and _holds_source(path)
                ]
                paths.update(
                    str(file) for folder in _source_folders(fresh) for file in Path(folder).glob("*.py")
                )
                changed = sorted(path for path in paths if path in named or _is_source(path, folders))
                for path in changed:
                    # Bytecode is judged by size and whole seconds, so a quick edit would go unseen.
                    with suppress(OSError):
                        os.remove(cache_from_source(path))
                yield [os.path.basename(path) for path in changed]
                if fresh:
                    break


def _is_source(path: str, folders: set[str]) -> bool:
    folder, name = os.path.split(path)
    return name.endswith(".py") and not name.startswith(".") and any(map(folder.startswith, folders))


def _holds_source(folder: str) -> bool:
    name = os.path.basename(folder)
    return (
        not name.startswith(".")
        and name not in ("__pycache__", "node_modules", "site-packages")
        and os.path.isdir(folder)
        and not any(os.path.exists(os.path.join(folder, mark)) for mark in ("pyvenv.cfg", "conda-meta"))
    )


def _source_folders(roots: Iterable[Path | str]) -> set[str]:
    found: set[str] = set()
    for root in roots:
        for folder, children, _ in os.walk(os.path.abspath(root)):
            children[:] = (
                [] if folder in found else [c for c in children if _holds_source(os.path.join(folder, c))]
            )
            found.add(folder)
    return found
