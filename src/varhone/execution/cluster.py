"""A Dask cluster as an executor."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any

from varhone.errors import InputError, needing_extra

_log = logging.getLogger(__name__)


class _Cluster(Executor):
    """Hands out Dask's own futures, which also survive losing a worker that holds a finished result."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        if self._client.status != "running":
            raise ConnectionAbortedError("the scheduler was lost")
        return self._client.submit(function, *arguments, **options, pure=False)


@contextmanager
def chosen_executor(executor: Executor | None, scheduler: str | None) -> Iterator[Executor | None]:
    """The one given, or that of the Dask scheduler at an address, or None for local threads."""
    if scheduler is None:
        yield executor
        return
    if executor is not None:
        raise InputError("scheduler", "was given with an executor", "give only one of them")
    if not scheduler.strip():  # Dask would start a cluster of its own
        raise InputError("scheduler", "is empty", "give an address such as tcp://host:8786")
    with needing_extra("cluster", "a scheduler"):
        from distributed import Client
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError, RuntimeError):
        remedy = "check the address, such as tcp://host:8786, and that `dask scheduler` runs there"
        raise InputError(scheduler, "no Dask scheduler answers", remedy) from None
    with client:
        if not client.nthreads():
            _log.info("waiting for workers to join %s", scheduler)
        yield _Cluster(client)
