"""Encryption at rest. A blob that was changed, or written under another key, never decrypts."""

import hmac
import os

from graphdock.errors import ConfigError, Unreadable

_NONCE_BYTES = 12


class Cipher:
    """AES-256-GCM under a key derived from `LANGGRAPH_AES_KEY`. A blob is nonce, ciphertext, tag."""

    def __init__(self, key: bytes) -> None:
        try:
            from cryptography.exceptions import InvalidTag
            from cryptography.hazmat.primitives.ciphers.aead import AESGCM
        except ModuleNotFoundError:
            raise ConfigError(
                "LANGGRAPH_AES_KEY needs the `crypto` extra: install graphdock[crypto]."
            ) from None
        self._aes = AESGCM(hmac.digest(key, b"graphdock encryption", "sha256"))
        self._failures = (InvalidTag, ValueError)

    def encrypt(self, data: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._aes.encrypt(nonce, data, None)

    def decrypt(self, blob: bytes) -> bytes:
        try:
            return self._aes.decrypt(blob[:_NONCE_BYTES], blob[_NONCE_BYTES:], None)
        except self._failures:
            raise Unreadable(
                "Stored data cannot be decrypted: it is damaged, or LANGGRAPH_AES_KEY has changed."
            ) from None


def make_cipher(key: str | None) -> Cipher | None:
    return Cipher(key.encode()) if key else None
