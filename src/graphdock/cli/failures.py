"""A failure that graphdock can explain is one message, and exit status 1."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from graphdock.errors import GraphdockError


def show(failure: object) -> None:
    import click

    click.secho(f"Error: {failure}", err=True, fg="red")


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except GraphdockError as error:
        show(error)
        sys.exit(1)
