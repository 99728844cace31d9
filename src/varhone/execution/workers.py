"""Running parts on worker threads. The heavy steps all release the GIL, so threads scale like processes."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from varhone.errors import require_range
from varhone.execution.limits import usable_threads

Task = TypeVar("Task")
Result = TypeVar("Result")
Progress = Callable[[int, int], None]
"""Told the work done so far and the total."""

_TASKS_AHEAD = 32
"""Per thread: enough to work past one slow part without holding every result in memory."""


def thread_count(threads: int | None) -> int:
    """The number asked for, or else as many as this process may use."""
    if threads is not None:
        require_range("threads", threads, 1, 1024)
        return threads
    return usable_threads()


def run_in_order(
    new_worker: Callable[[], Callable[[Task], Result]], tasks: Iterable[Task], threads: int
) -> Iterator[Result]:
    """Yield each task's result, in task order. Each thread makes one worker; any failure ends the run."""
    if threads == 1:
        yield from map(new_worker(), tasks)
        return
    own = threading.local()

    def run(task: Task) -> Result:
        if not hasattr(own, "worker"):
            own.worker = new_worker()
        return own.worker(task)

    pool = ThreadPoolExecutor(threads)
    try:
        waiting: deque[Future[Result]] = deque()
        for task in tasks:
            waiting.append(pool.submit(run, task))
            if len(waiting) > _TASKS_AHEAD * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
