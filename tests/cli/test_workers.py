import json

import psutil

from tests.cli.project_files import FILES, GRAPH, said

# Each instance says when it has imported the graph, by which time it has a handle on the port.
ANNOUNCING = {"graph.py": GRAPH + "open(f'{os.getpid()}.imported', 'w').close()"}


def workers_of(server, count):
    def imported():
        children = psutil.Process(server.pid).children()
        ready = [child for child in children if (server.folder / f"{child.pid}.imported").exists()]
        return ready if len(ready) == count else None

    return server.wait_until(imported)


def test_workers_share_the_port_a_dead_one_is_replaced_and_sigterm_leaves_none(serve, postgres_database):
    server = serve(files=FILES | ANNOUNCING, database=postgres_database, flags=["--workers", "2"])
    server.wait_for_log("Serving")
    first = workers_of(server, 2)
    for worker in first:
        worker.kill()
    server.wait_until(lambda: server.log.count("will be replaced") == 2)
    assert said(server) == "one"
    second = workers_of(server, 2)
    assert not set(first) & set(second)

    assert server.stop() == 0
    assert not any(worker.is_running() for worker in second)
    assert all(json.loads(line)["event"] for line in server.log.splitlines())


def test_workers_that_cannot_start_give_one_message(serve, postgres_database):
    files = FILES | {"shop/words.py": "raise OSError('no key')"}
    server = serve(files=files, database=postgres_database, flags=["--workers", "2"], wait=False)
    assert server.wait() == 1
    assert server.log.count("OSError: no key") == 1
