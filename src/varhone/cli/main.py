"""The `varhone` command and its one error handler."""

import json
import logging
import os
import signal
import sys
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

import varhone
from varhone.cli import somatic
from varhone.cli.options import Threads

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(somatic.app, name="somatic")
models = Typer(no_args_is_help=True, help="Look into model files.")
app.add_typer(models, name="models")


def _show_version(asked: bool) -> None:
    if asked:
        print(varhone.__version__)
        raise Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Call somatic SNVs and indels from tumour/normal alignments."""


@app.command()
def demo(
    folder: Annotated[Path | None, Argument(help="New folder to keep the files in.")] = None,
    threads: Threads = None,
) -> None:
    """Simulate a tumour/normal pair, call it, and print the scores."""
    from varhone.evaluate.somatic import score_table

    with tempfile.TemporaryDirectory() as scratch:
        print(score_table(varhone.demo(folder or scratch, threads=threads)).expandtabs(12))


@models.command()
def show(model: Annotated[Path | None, Argument(help="[default: the bundled model]")] = None) -> None:
    """Print a model's thresholds and card as JSON."""
    from varhone.models.file import SHORT_READ_MODEL

    loaded = varhone.load_model(model or SHORT_READ_MODEL)
    print(json.dumps({**vars(loaded), "graphs": list(loaded.graphs)}, indent=2))


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because the progress bar swaps the stream to keep messages above itself.
        print(f"varhone: {record.getMessage()}", file=sys.stderr)


def main() -> None:
    os.environ.setdefault(
        "OPENBLAS_NUM_THREADS", "1"
    )  # we multiply no matrices with it; its idle threads spin
    log = logging.getLogger("varhone")
    log.addHandler(_Notices())
    log.setLevel(logging.INFO)
    # Schedulers and closing terminals send these; leaving by an exception removes unfinished output.
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    try:
        app()
    except varhone.InputError as error:
        sys.exit(f"varhone: error: {error}")
    except OSError as error:
        subject = f"{error.filename}: " if error.filename else ""
        sys.exit(
            f"varhone: error: {subject}{error.strerror or error}; check the disk's space and permissions"
        )
