"""The threads of sync nodes, tools and routers: as many as block at once, and no more.

The standard pool wakes a thread for every job, and from Python 3.12 on it loses count of the idle ones. Under
load it grew to its limit on jobs of microseconds, which cost an agent's run a seventh more CPU.
"""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")


class NodeThreads(ThreadPoolExecutor):  # asyncio takes no other kind of default executor
    """While jobs wait, one thread is on its way to them. It summons the next before it starts on its own."""

    def __init__(self, most: int) -> None:
        super().__init__(most)
        self._most = most
        self._lock = threading.Lock()
        self._jobs: deque[tuple[Future[Any], Callable[[], Any]]] = deque()
        self._workers: list[threading.Thread] = []
        self._bells: list[threading.Lock] = []
        """One for each idle thread, the last to fall idle on top."""
        self._summoned = False
        self._closed = False

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        with self._lock:
            if self._closed:
                raise RuntimeError("cannot schedule new futures after shutdown")
            self._summon()
            self._jobs.append((future, partial(fn, *args, **kwargs)))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with self._lock:
            self._closed = True
            unwanted = [future for future, _ in self._jobs if cancel_futures]
            while self._bells:
                self._bells.pop().release()
        for future in unwanted:
            future.cancel()
        for worker in self._workers if wait else ():
            worker.join()

    def _summon(self) -> None:
        if self._summoned:
            return
        if self._bells:
            self._bells.pop().release()
        elif (count := len(self._workers)) < self._most:
            worker = threading.Thread(target=self._work, name=f"graphdock-node_{count}", daemon=True)
            worker.start()
            self._workers.append(worker)
        else:
            return
        self._summoned = True

    def _work(self) -> None:
        bell, arriving = threading.Lock(), True
        bell.acquire()
        while True:
            with self._lock:
                if arriving:
                    self._summoned = False
                job = self._jobs.popleft() if self._jobs else None
                if self._jobs:
                    with suppress(RuntimeError):  # with no room for a thread, they wait for this one
                        self._summon()
                elif job is None and self._closed:
                    return
                elif job is None:
                    self._bells.append(bell)
            if job:
                _carry_out(*job)
            arriving = job is None and bell.acquire()
            del job  # outside the lock, because what the job held may have finalizers


def _carry_out(future: Future[T], call: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            result = call()
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(result)
