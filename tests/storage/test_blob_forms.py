"""A blob's first byte names its form, which leaves room for later ones."""

import pytest

from graphdock.errors import Unreadable
from graphdock.storage.blobs import Blobs


def test_a_form_from_a_later_release_is_neither_guessed_at_nor_called_damage():
    blobs = Blobs()
    later = b"\2" + blobs.seal(b"x" * 2000)[1:]

    with pytest.raises(Unreadable, match="later release"):
        blobs.open(later)
