"""Every stored blob passes through here: compressed when it is large, encrypted when there is a key.

Its first byte, inside the encryption, names its form. No blob holds another, so each can get a new key unread.
"""

import threading
from typing import Any

import zstandard

from graphdock import wire
from graphdock.errors import Unreadable
from graphdock.storage.cipher import Cipher

_PLAIN, _ZSTD = b"\0", b"\1"


class _Contexts(threading.local):
    """Making a zstd context costs several times what a small blob does, and threads cannot share one."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


class Blobs:
    def __init__(self, cipher: Cipher | None = None) -> None:
        self.cipher = cipher
        self._zstd = _Contexts()

    def seal(self, data: bytes, compress_from: int = 1024) -> bytes:
        framed = _ZSTD + self._zstd.compress(data) if len(data) >= compress_from else _PLAIN + data
        return self.cipher.encrypt(framed) if self.cipher else framed

    def open(self, blob: bytes) -> bytes:
        framed = self.cipher.decrypt(blob) if self.cipher else blob
        if framed[:1] == _PLAIN:
            return framed[1:]
        if framed[:1] != _ZSTD:
            raise Unreadable("A stored value was written by a later release of graphdock, or is damaged.")
        try:
            return self._zstd.decompress(framed[1:])
        except zstandard.ZstdError as error:
            raise Unreadable("A stored value is damaged. Restore the database from a backup.") from error

    def seal_json(self, value: Any) -> bytes:
        return self.seal(wire.dumps(value))

    def open_json(self, blob: bytes) -> Any:
        return wire.loads(self.open(blob))
