"""A scripted embedding model."""

import hashlib


def embed(texts):
    return [[byte - 128.0 for byte in hashlib.sha512(text.encode()).digest()] for text in texts]
