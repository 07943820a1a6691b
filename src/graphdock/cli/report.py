"""Tells the user what became of the files that a command writes."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import click

from graphdock.errors import ConfigError
from graphdock.scaffold.files import Written


def report(written: Iterable[Written], notes: Iterable[str] = ()) -> None:
    for path, outcome in written:
        if outcome != "unchanged":
            why = " (it is yours; --force replaces it)" if outcome == "kept" else ""
            click.echo(f"{outcome:<8}{os.path.relpath(path)}{why}")
    for note in notes:
        click.secho(note, err=True, fg="yellow")


@contextmanager
def writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigError(f"{error.filename} cannot be written: {error.strerror}.") from None
