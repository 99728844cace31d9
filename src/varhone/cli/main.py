"""The `varhone` command and its one error handler."""

import atexit
import gc
import logging
import os
import signal
import sys
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

import varhone
from varhone.cli import cnv, models, somatic
from varhone.cli.options import ListOptions, Threads
from varhone.cli.report import report

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(somatic.app, name="somatic")
app.add_typer(cnv.app, name="cnv")
app.add_typer(models.app, name="models")
app.command(cls=ListOptions)(report)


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
    """Call somatic SNVs and indels, and call and polish exome CNVs."""


@app.command()
def demo(
    folder: Annotated[
        Path | None, Argument(help="New folder for the files.  [default: a temporary one, kept]")
    ] = None,
    threads: Threads = None,
) -> None:
    """Run both jobs on simulated data, print their scores, and write their reports.

    Example: varhone demo my-demo
    """
    from varhone.demonstration import PAGES
    from varhone.evaluate.somatic import score_table

    folder = folder or Path(tempfile.mkdtemp(prefix="varhone-demo-"))
    scores = varhone.demo(folder, threads=threads)
    print("Somatic calls", score_table(scores.somatic[:2]).expandtabs(12), sep="\n")
    print("\nCNV calls, before and after polishing, and from `cnv call`")
    print("stage\tcalls\ttrue\tprecision\trecall".expandtabs(12))
    for row in [*scores.cnv.scores[:2], scores.cnv_calling.scores[0]._replace(stage="called")]:
        print(f"{row.stage}\t{row.calls}\t{row.true}\t{row.precision:.4f}\t{row.recall:.4f}".expandtabs(12))
    print(
        "\nOpen the reports in a web browser:",
        *((folder / page).absolute().as_uri() for page in PAGES),
        sep="\n",
    )


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because the progress bar swaps the stream to keep messages above itself.
        print(f"varhone: {record.getMessage()}", file=sys.stderr)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin
    # Loading numba makes many objects that all stay alive; looking through them is a quarter of a small run.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    sys.setswitchinterval(5e-5)  # a worker between two kernels needs the GIL only for a moment
    log = logging.getLogger("varhone")
    log.addHandler(_Notices())
    log.setLevel(logging.INFO)
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # it copes with a read-only home, but says so
    # Schedulers and closing terminals send these; leaving by an exception removes unfinished output.
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    try:
        app()
    except varhone.InputError as error:
        sys.exit(f"varhone: error: {error}")
    except MemoryError as error:
        cause = error if isinstance(error, varhone.WorkerKilledError) else "out of memory"
        print(
            f"varhone: error: {cause}; give it more memory or fewer threads, and run it again",
            file=sys.stderr,
        )
        sys.exit(128 + signal.SIGKILL)  # what pipelines retry with more memory
    except ConnectionAbortedError as error:
        sys.exit(f"varhone: error: {error}; run it again to resume")
    except OSError as error:
        subject = f"{error.filename}: " if error.filename else ""
        sys.exit(
            f"varhone: error: {subject}{error.strerror or error}; check the disk's space and permissions"
        )
