"""Every stored blob passes through here: compressed when it is large, encrypted when there is a key."""

from typing import Any

import zstandard

from graphdock import wire
from graphdock.errors import Unreadable
from graphdock.storage.cipher import Cipher

_PLAIN, _ZSTD = b"\0", b"\1"
_COMPRESS_FROM = 1024


class Blobs:
    def __init__(self, cipher: Cipher | None = None) -> None:
        self.cipher = cipher

    def seal(self, data: bytes) -> bytes:
        framed = _ZSTD + zstandard.compress(data, 1) if len(data) >= _COMPRESS_FROM else _PLAIN + data
        return self.cipher.encrypt(framed) if self.cipher else framed

    def open(self, blob: bytes) -> bytes:
        framed = self.cipher.decrypt(blob) if self.cipher else blob
        if framed[:1] == _PLAIN:
            return framed[1:]
        try:
            return zstandard.decompress(framed[1:])
        except zstandard.ZstdError as error:
            raise Unreadable("A stored value is damaged. Restore the database from a backup.") from error

    def seal_json(self, value: Any) -> bytes:
        return self.seal(wire.dumps(value))

    def open_json(self, blob: bytes) -> Any:
        return wire.loads(self.open(blob))
