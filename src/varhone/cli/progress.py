"""A progress bar, shown only on a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from varhone.execution.workers import Progress


@contextmanager
def progress_bar(title: str) -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import console, progress

    with progress.Progress(console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total, visible=done < total)
