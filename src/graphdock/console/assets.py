"""The console's files. Their address holds a digest of them all, so a browser keeps them until one changes."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import PurePosixPath

# Not from `mimetypes`, which on Windows takes the type of a script from the registry.
_TYPES = {".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}
_CLASSIC_SCRIPT = "theme.js"
# The other style sheets override these, so these come first.
_FOUNDATION = ("css/base.css", "css/controls.css")

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>graphdock</title>
<link rel="icon" href="{home}icon.svg">
<script src="{assets}theme.js"></script>
{links}
<script type="module" src="{assets}main.js"></script>
</head>
<body>
<div id="app"></div>
<div id="connection" role="status"></div>
<div id="toasts" aria-live="polite"></div>
<noscript>The console needs JavaScript.</noscript>
</body>
</html>
"""


def _walk(folder: Traversable, prefix: str = "") -> Iterator[tuple[str, bytes]]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir():
            yield from _walk(entry, f"{prefix}{entry.name}/")
        elif PurePosixPath(entry.name).suffix in _TYPES:
            yield prefix + entry.name, entry.read_bytes()


def content_type(name: str) -> str:
    return _TYPES[PurePosixPath(name).suffix]


class Assets:
    """Read on first use. A request names a key of `files`, and never a path on disk."""

    @cached_property
    def files(self) -> dict[str, bytes]:
        return dict(_walk(resources.files(__package__) / "static"))

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(b"\0".join(self.files.values())).hexdigest()[:12]

    def page(self, home: str) -> bytes:
        """`home` leads from the page to `/console/`. It is relative, so a proxy may add any prefix."""
        assets = f"{home}assets/{self.digest}/"
        # Naming every module here loads them side by side, instead of one level of imports after another.
        links = (
            f'<link rel="{"stylesheet" if name.endswith(".css") else "modulepreload"}" href="{assets}{name}">'
            for name in sorted(
                self.files, key=lambda name: (name not in _FOUNDATION, not name.endswith(".css"))
            )
            if name.endswith((".css", ".js")) and name != _CLASSIC_SCRIPT
        )
        return _PAGE.format(home=home, assets=assets, links="\n".join(links)).encode()
