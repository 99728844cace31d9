"""Keeping NumPy's BLAS to the threads that the user asked for."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from threadpoolctl import threadpool_limits

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def without_blas_threads(job: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Our matrices are small, so its own threads would only spin beside our workers."""

    @wraps(job)
    def run(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        with threadpool_limits(1, "blas"):
            return job(*arguments, **options)

    return run
