"""The finished parts of a run, kept beside its output until that is written, so that it can resume."""

import errno
import fcntl
import os
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path

from varhone.errors import InputError
from varhone.execution.identity import Identity, differences
from varhone.execution.parts import PartsFile
from varhone.files import writing

_held: dict[Path, object] = {}
"""POSIX locks pass to no forked worker that may outlive us, as flock would, but ignore our own threads."""


class Journal:
    """Only one run at a time may hold that of an output."""

    def __init__(self, output: Path, identity: Identity) -> None:
        target = output.resolve()
        self.folder = target.with_name(f".{target.name}.resume")
        self._path = self.folder / "parts"
        with writing(output), ExitStack() as held:
            self.parts = self._locked(output, held)
            self.is_resumed = bool(self.parts.offsets)
            if self.is_resumed and (changed := differences(self.parts.identity, identity)):
                remedy = f"run it as before to resume, or remove {self.folder} to start afresh"
                raise InputError(output, f"has an unfinished run that differs in {changed}", remedy)
            self._holding = held.pop_all()
            held.callback(self.close, keep=True)
            self.parts.continue_as(identity)
            held.pop_all()

    def _locked(self, output: Path, held: ExitStack) -> PartsFile:
        busy = InputError(output, "is being written by another run", "wait for it, or choose another output")
        if _held.setdefault(self._path, self) is not self:
            raise busy
        held.callback(_held.pop, self._path)
        self.folder.mkdir(exist_ok=True)
        try:
            file = held.enter_context(self._path.open("a+b"))
            _lock(file.fileno())
            # The run before may have removed the file between our opening and our locking it.
            if os.path.samestat(os.fstat(file.fileno()), self._path.stat()):
                return PartsFile(self._path, file)
        except (BlockingIOError, FileNotFoundError):
            pass
        raise busy

    def close(self, keep: bool) -> None:
        with suppress(OSError), self._holding:
            if keep and self.parts.offsets:
                return
            for draft in self.folder.glob(".*"):  # left by killed runs
                shutil.rmtree(draft, ignore_errors=True)
            self._path.unlink()
        with suppress(OSError):  # the next run may be in it already
            self.folder.rmdir()


def _lock(descriptor: int) -> None:
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # Some cluster file systems have no locks; there each part's own stamp still keeps runs apart.
        if error.errno in (errno.EACCES, errno.EAGAIN):
            raise BlockingIOError from None
