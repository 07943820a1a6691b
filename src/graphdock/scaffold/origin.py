"""How a project gets this graphdock. It is on no package index, so its bare name is never a requirement."""

import base64
import hashlib
import io
import json
import zipfile
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from graphdock.scaffold.files import Written, write


def installed_from() -> str | None:
    """The URL of the folder, repository or archive that graphdock came from, if it can be used again."""
    record = distribution("graphdock").read_text("direct_url.json")
    return source_url(json.loads(record)) if record else None


def source_url(record: dict[str, str | dict[str, str]]) -> str | None:
    """A requirement's URL from an installer's record (PEP 610)."""
    url = str(record["url"])
    if url.startswith("file:") and not Path(url2pathname(urlsplit(url).path)).exists():
        return None
    if isinstance(vcs := record.get("vcs_info"), dict):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    return f"{url}#subdirectory={record['subdirectory']}" if "subdirectory" in record else url


def vendor_wheel(project: Path) -> Written:
    """Pack the running graphdock as a wheel in `project`. One installation always gives the same bytes."""
    installed = distribution("graphdock")
    package = Path(__file__).parent.parent
    stem = f"graphdock-{installed.version}"
    members = {
        path.relative_to(package.parent).as_posix(): path.read_bytes()
        for path in sorted(package.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    for name in ("METADATA", "WHEEL", "entry_points.txt"):
        members[f"{stem}.dist-info/{name}"] = (installed.read_text(name) or "").encode()
    record = f"{stem}.dist-info/RECORD"
    lines = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in members.items()]
    members[record] = "".join([*lines, f"{record},,\n"]).encode()

    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as wheel:
        for name, data in members.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o100644 << 16
            wheel.writestr(member, data, zipfile.ZIP_DEFLATED)
    return write(project / "vendor" / f"{stem}-py3-none-any.whl", packed.getvalue(), replace=True)


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
