"""The command line. Commands import the server late, so that `--help` is instant."""

import signal

from graphdock.cli.failures import explained
from graphdock.cli.signals import exit_on


def main() -> None:
    exit_on(signal.SIGINT, status=130)
    from graphdock.cli.app import build_app

    with explained():
        build_app()()
