import asyncio
import random
import threading
import weakref
from concurrent.futures import wait

import pytest

from graphdock.engine.node_threads import NodeThreads


def test_jobs_that_block_all_run_at_once():
    meeting = threading.Barrier(200, timeout=60)
    with NodeThreads(200) as pool:
        for _ in range(2):
            arrivals = [pool.submit(meeting.wait) for _ in range(200)]
            assert sorted(arrival.result() for arrival in arrivals) == list(range(200))


def test_jobs_past_the_limit_wait_their_turn_and_can_be_cancelled():
    gate, done = threading.Event(), []
    with NodeThreads(2) as pool:
        holders = [pool.submit(gate.wait, 60) for _ in range(2)]
        dropped, kept = pool.submit(done.append, "dropped"), pool.submit(done.append, "kept")
        assert not wait([dropped, kept], timeout=0.05).done
        assert dropped.cancel()
        gate.set()
    assert [holder.result() for holder in holders] == [True, True]
    assert done == ["kept"]


def test_a_job_can_wait_for_one_that_it_submits():
    with NodeThreads(50) as pool:

        def descend(depth):
            return depth and 1 + pool.submit(descend, depth - 1).result(60)

        assert pool.submit(descend, 40).result(60) == 40


def test_short_jobs_share_a_few_threads():
    async def client(rng):
        return {await asyncio.to_thread(threading.get_ident) for _ in range(rng.randrange(200, 300))}

    async def main():
        asyncio.get_running_loop().set_default_executor(NodeThreads(1000))
        return set().union(*await asyncio.gather(*(client(random.Random(seed)) for seed in range(8))))

    # Each client has one job, and at worst one thread that is not yet back from its last.
    assert len(asyncio.run(main())) <= 64


def test_a_failure_reaches_its_caller_and_spares_the_thread():
    def fail():
        raise SystemExit(3)

    with NodeThreads(1) as pool:
        with pytest.raises(SystemExit):
            pool.submit(fail).result(60)
        assert pool.submit(int, "ff", base=16).result(60) == 255
    with pytest.raises(RuntimeError, match="after shutdown"):
        pool.submit(int)


def test_the_clean_up_of_a_finished_job_holds_up_no_other():
    gate, cleaning, submitted, waits = threading.Event(), threading.Event(), threading.Event(), []

    def clean_up():
        cleaning.set()
        waits.append(submitted.wait(10))

    with NodeThreads(2) as pool:
        resource = threading.Event()
        weakref.finalize(resource, clean_up)
        pool.submit(lambda _: gate.wait(60), resource)
        del resource
        gate.set()
        assert cleaning.wait(60)
        pool.submit(submitted.set)
    assert waits == [True]
