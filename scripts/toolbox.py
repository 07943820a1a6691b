"""Where the tests look for programs. Standard library only: it runs before anything is installed."""

import os
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0

# PostgreSQL and PgBouncer refuse to run as root, and another user may be unable to enter the checkout.
TOOLS = Path(
    os.environ.get("GRAPHDOCK_TEST_TOOLS") or ("/var/cache/graphdock-tests" if IS_ROOT else ROOT / ".tools")
)


def find(program: str) -> Path | None:
    """What `scripts/test` installed comes first: it installs a program only if PATH has none that will do."""
    folders = [
        *sorted(TOOLS.glob("conda/*/bin")),
        TOOLS / "bin",
        *os.get_exec_path(),
        # Debian keeps its servers off an ordinary user's PATH.
        "/usr/sbin",
        *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
    ]
    found = shutil.which(program, path=os.pathsep.join(map(str, folders)))
    return Path(found) if found else None
