"""Running the parts of many jobs on one pool, and writing each job's output as its last part ends."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from varhone.errors import InputError, WorkerKilledError
from varhone.execution.identity import Identity
from varhone.execution.journal import Journal
from varhone.execution.parts import Outcome
from varhone.execution.workers import Progress
from varhone.files import writing

Result = TypeVar("Result")
_PREPARING = 0
"""In place of a part's number; those count from 1."""
_TASKS_ELSEWHERE, _JOBS_ELSEWHERE = 2048, 128
"""Sent ahead to an executor, whose size we are not told. Each open job holds a file."""
_STEPS_A_JOB = 10_000
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Work(Generic[Result]):
    """A job, checked and planned."""

    output: Path
    identity: Identity
    tasks: Sequence[Callable[[], Outcome]]
    """One for each part; none if the output is there already."""
    write: Callable[[Iterator[Outcome], Path], Result]
    """Given the parts in order, and a folder for drafts."""
    abandon: Callable[[], None] = lambda: None
    """Makes the tasks that are running end soon."""
    watch: Callable[[Outcome], None] = lambda _: None
    """Sees each part as it ends, and may refuse the job."""


class _ThisThread(Executor):
    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(function(*arguments, **options))
        except InputError as error:
            future.set_exception(error)
        return future


class Pool(Generic[Result]):
    """For one `run`. Jobs are prepared on local threads; their parts run there too, or on `executor`."""

    def __init__(self, threads: int, executor: Executor | None, progress: Progress | None) -> None:
        self._threads, self._progress = threads, progress
        self._local = ThreadPoolExecutor(threads) if threads > 1 else _ThisThread()
        self._executor = self._local if executor is None else executor
        self._most_tasks = 2 * threads - 1 if executor is None else _TASKS_ELSEWHERE
        self._most_jobs = threads + 1 if executor is None else _JOBS_ELSEWHERE
        # Tasks are known by their job's number and their part's.
        self._ready: deque[tuple[int, int]] = deque()
        self._running: dict[tuple[int, int], Future[Any]] = {}
        self._ended: SimpleQueue[tuple[int, int]] = SimpleQueue()
        self._open: dict[int, tuple[Work[Result], Journal]] = {}
        self._preparing = 0

    def run(
        self, jobs: Sequence[Callable[[], Work[Result]]]
    ) -> Generator[tuple[int, Result | InputError], None, None]:
        """Each job's number and result, as it ends. Bad input ends only its own job. Close it when done."""
        unstarted, finished = deque(enumerate(jobs)), 0
        # Only on this thread can Ctrl-C cut preparing short.
        preparer = self._local if len(jobs) > 1 else _ThisThread()
        try:
            while finished < len(jobs):
                self._top_up(unstarted, preparer)
                job, part = key = self._ended.get()
                if key not in self._running:  # its job has failed
                    continue
                result: Result | InputError | None
                try:
                    result = self._advance(job, part)
                except InputError as error:
                    result = error
                    if job in self._open:
                        self._close(job, keep=self._open[job][1].is_resumed)
                finished += result is not None
                self._report(finished, len(jobs))
                if result is not None:
                    yield job, result
        finally:
            for job in list(self._open):
                self._close(job, keep=True)
            self._local.shutdown(cancel_futures=True)

    def _top_up(self, unstarted: deque[tuple[int, Callable[[], Work[Result]]]], preparer: Executor) -> None:
        while len(self._running) < self._most_tasks and self._ended.empty():
            if self._ready:
                job, part = self._ready.popleft()
                self._start(job, part, self._executor, self._open[job][0].tasks[part - 1])
            elif unstarted and self._preparing < min(self._threads, self._most_jobs - len(self._open)):
                job, prepare = unstarted.popleft()
                self._preparing += 1
                self._start(job, _PREPARING, preparer, prepare)
            else:
                return

    def _start(self, job: int, part: int, executor: Executor, task: Callable[[], Any]) -> None:
        ended = self._ended
        with _losses_named():
            self._running[job, part] = executor.submit(task)
        self._running[job, part].add_done_callback(lambda _: ended.put((job, part)))

    def _advance(self, job: int, part: int) -> Result | None:
        """Takes in what a task gave. If it was the job's last, writes the output."""
        self._preparing -= part == _PREPARING
        with _losses_named():
            given = self._running.pop((job, part)).result()
        if part == _PREPARING:
            self._begin(job, given)
        work, journal = self._open[job]
        if part != _PREPARING:
            with writing(work.output):
                journal.parts.add(part, given)
            work.watch(given)
        if len(journal.parts.offsets) < len(work.tasks):
            return None
        outcomes = (journal.parts.read(part + 1, work.identity) for part in range(len(work.tasks)))
        result = work.write(outcomes, journal.folder)
        self._close(job, keep=False)
        return result

    def _begin(self, job: int, work: Work[Result]) -> None:
        journal = Journal(work.output, work.identity)
        self._open[job], finished = (work, journal), journal.parts.offsets
        if finished and work.tasks:
            _log.info("resuming %s: %d of %d parts are finished", work.output, len(finished), len(work.tasks))
        self._ready += ((job, part) for part in range(1, len(work.tasks) + 1) if part not in finished)

    def _close(self, job: int, keep: bool) -> None:
        work, journal = self._open.pop(job)
        work.abandon()
        journal.close(keep)
        self._ready = deque(key for key in self._ready if key[0] != job)
        for key in [key for key in self._running if key[0] == job]:
            self._running.pop(key).cancel()

    def _report(self, finished: int, jobs: int) -> None:
        if self._progress:
            shares = (len(journal.parts.offsets) / len(work.tasks) for work, journal in self._open.values())
            self._progress(int(_STEPS_A_JOB * (finished + sum(shares))), _STEPS_A_JOB * jobs)


@contextmanager
def _losses_named() -> Iterator[None]:
    try:
        yield
    except CancelledError:
        raise ConnectionAbortedError("the scheduler was lost, or cancelled a part") from None
    except Exception as error:
        # By name, since Dask need not be installed. It gives up on a part only after several workers died.
        if isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker":
            raise WorkerKilledError("a worker was killed, most likely for its memory") from error
        if type(error).__name__ == "CommClosedError":
            raise ConnectionAbortedError("the scheduler was lost") from None
        raise
