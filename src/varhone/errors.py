"""The exceptions for problems that the user can put right."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from os import PathLike


class InputError(Exception):
    """Bad input, told in one line: what is at fault, why, and what to do."""

    def __init__(self, subject: str | PathLike[str], cause: str, remedy: str) -> None:
        super().__init__(subject, cause, remedy)

    def __str__(self) -> str:
        return " ".join("{}: {}; {}".format(*self.args).splitlines())


class WorkerKilledError(MemoryError):
    """A worker process died for good, which is nearly always the kernel's or Dask's answer to its memory."""


@contextmanager
def needing_extra(extra: str, job: str) -> Iterator[None]:
    """Around importing modules that a plain installation cannot load."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in ("torch", "onnx", "h5py", "distributed", "pandas"):
            raise
        raise InputError(job, f"needs {error.name}", f"install varhone with its [{extra}] extra") from None


def require_range(name: str, value: float, low: float, high: float = float("inf")) -> None:
    if not low <= value <= high:
        allowed = f"at least {low:g}" if high == float("inf") else f"from {low:g} to {high:g}"
        raise InputError(name, f"{value} is out of range", f"give a value {allowed}")


def require_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(name, f"{value!r} is unknown", f"choose from {', '.join(choices)}")
