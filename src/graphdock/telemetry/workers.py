"""The folder through which the processes of `--workers` add up their metrics."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"


@contextmanager
def shared_metrics() -> Iterator[dict[str, str]]:
    """The variables that each worker needs before it imports `prometheus_client`."""
    with tempfile.TemporaryDirectory(prefix="graphdock-metrics-") as folder:
        yield {FOLDER_VARIABLE: folder}


def forget_worker(variables: dict[str, str], pid: int) -> None:
    """A dead worker executes nothing. Its counts stay, so that no total falls."""
    if folder := variables.get(FOLDER_VARIABLE):
        from prometheus_client.multiprocess import mark_process_dead

        mark_process_dead(pid, folder)  # type: ignore[no-untyped-call]
