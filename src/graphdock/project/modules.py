"""Importing the user's code. A file is one module, and its name is the same on every machine.

The name matters because checkpoints refer to classes by it.
"""

import importlib
import importlib.util
import os
import re
import sys
import traceback
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from graphdock.config.document import did_you_mean
from graphdock.config.settings import Settings
from graphdock.errors import ConfigError, GraphdockError


def prepare_imports(settings: Settings) -> None:
    """Put `dependencies` and the config's folder on `sys.path`. Safe to repeat."""
    folders = [str(folder.resolve()) for folder in settings.dependency_folders if folder.is_dir()]
    # LangChain's server appends them, so its projects may have files named like installed modules.
    if not settings.is_langgraph_json:
        sys.path[:] = dict.fromkeys([*folders, *sys.path])
    for folder in [*map(Path, folders), settings.root, Path.cwd()]:
        _append_to_path(folder)


def load_object(spec: str, root: Path, *, key: str) -> Any:
    """The object at `./file.py:name` or `pkg.mod:name`. `key` is the config key that names it."""
    module, name = load_module(spec, root, key=key)
    return attribute_of(module, name, key=key)


def load_module(spec: str, root: Path, *, key: str) -> tuple[ModuleType, str]:
    """The module that `spec` names, and the name after its colon."""
    location, _, name = (part.strip() for part in spec.rpartition(":"))
    if not location or not all(part.isidentifier() for part in name.split(".")):
        raise ConfigError(f"{key}: {spec!r} must be of the form ./file.py:name or package.module:name.")
    _append_to_path(root)
    location = location.replace("\\", "/")
    file = _find_file(location, root)
    if file is None and (location.endswith(".py") or "/" in location or location.startswith(".")):
        wanted = Path(os.path.normpath(root / location))
        hint = did_you_mean(wanted.name, (path.name for path in wanted.parent.glob("*.py")))
        raise ConfigError(f"{key}: there is no file {wanted}. Paths start from the config's folder.{hint}")
    try:
        return _import_file(file, root) if file else importlib.import_module(location), name
    except GraphdockError:
        raise
    except (Exception, SystemExit) as error:
        raise ConfigError(f"{key}: {_describe_failure(location, error)}") from error


def attribute_of(module: ModuleType, name: str, *, key: str) -> Any:
    value: Any = module
    for part in name.split("."):
        if not hasattr(value, part):
            hint = did_you_mean(part, (known for known in dir(value) if not known.startswith("_")))
            where = getattr(module, "__file__", None) or module.__name__
            raise ConfigError(
                f"{key}: {where} defines no `{name}`.{hint or ' Correct the name after the colon.'}"
            )
        value = getattr(value, part)
    return value


def _append_to_path(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _find_file(location: str, root: Path) -> Path | None:
    name = location if location.endswith(".py") else f"{location}.py"
    candidates = (Path(os.path.abspath(folder / name)) for folder in (root, Path.cwd()))
    return next((path for path in candidates if os.path.isfile(path)), None)


def _import_file(file: Path, root: Path) -> ModuleType:
    base = file.parent
    while (base / "__init__.py").is_file() and "." not in base.name and base != base.parent:
        base = base.parent
    if base != file.parent:
        # The package's own modules import each other by its name, whether or not it is installed.
        _append_to_path(base)
    for name in _importable_names(file):
        module = importlib.import_module(name)
        if module.__file__ and os.path.samefile(module.__file__, file):
            return module
    return _import_privately(file, base, root)


def _importable_names(file: Path) -> Iterator[str]:
    """The names under which a plain `import` reaches `file`, shortest first."""
    search_path = {os.path.abspath(entry) for entry in sys.path}
    target = file.parent if file.name == "__init__.py" else file.with_suffix("")
    folders = [folder for folder in target.parents if str(folder) in search_path]
    # As a top-level module, a member of a package would lose its relative imports.
    folders.sort(key=lambda folder: folder == file.parent and (folder / "__init__.py").is_file())
    for folder in folders:
        parts = target.relative_to(folder).parts
        if not any("." in part for part in parts) and _resolves_to(parts[0], folder):
            yield ".".join(parts)


def _resolves_to(name: str, folder: Path) -> bool:
    try:
        spec = importlib.util.find_spec(name)
    except ValueError:  # a loaded module with no spec, such as __main__
        return False
    places = [*(spec.submodule_search_locations or [spec.origin or ""])] if spec else []
    return any(Path(place).parent.resolve() == folder.resolve() for place in places if os.path.isabs(place))


def _import_privately(file: Path, base: Path, root: Path) -> ModuleType:
    """Import a file whose own name is taken or cannot be spelled, inside a package that stands for `base`."""
    relative = Path(os.path.relpath(base, root)).as_posix()
    package = "graphdock_project_" + re.sub(r"[^A-Za-z0-9]", lambda match: f"_{ord(match[0]):x}_", relative)
    while package in sys.modules and list(sys.modules[package].__path__) != [str(base)]:
        package += "_"  # another project in this process has the same layout
    if package not in sys.modules:
        sys.modules[package] = importlib.util.module_from_spec(ModuleSpec(package, None, is_package=True))
        sys.modules[package].__path__ = [str(base)]
    parent = importlib.import_module(".".join([package, *file.parent.relative_to(base).parts]))
    if file.name == "__init__.py":
        return parent
    name = f"{parent.__name__}.{file.stem.replace('.', '_')}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec and spec.loader
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _describe_failure(location: str, error: BaseException) -> str:
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    advice = "Install it beside graphdock, or add the folder that holds it to `dependencies`."
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename not in (__file__, importlib.__file__) and not frame.filename.startswith("<frozen")
    ]
    if missing and not frames:
        return f"there is no module `{missing}`. {advice}"
    own_frames = [frame for frame in frames if "site-packages" not in frame.filename] or frames
    trace = "".join([*traceback.format_list(own_frames[-5:]), *traceback.format_exception_only(error)])
    return f"importing {location} failed.\n{trace}{advice if missing else 'Fix that error.'}"
