"""A program that cannot be had is a skip that says how to get it, and a failure in CI."""

import os
from pathlib import Path
from typing import NoReturn

import pytest

from scripts.toolbox import ROOT, find

__all__ = ["ROOT", "UNAVAILABLE", "require", "unavailable"]

UNAVAILABLE = "is not available"


def unavailable(what: str) -> NoReturn:
    reason = f"{what} {UNAVAILABLE}: run scripts/test, which installs it, or put it on PATH"
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def require(program: str) -> Path:
    return find(program) or unavailable(program)
