"""Options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option
from typer.core import TyperCommand

Reference = Annotated[Path, Option("--reference", "-r", help="Indexed FASTA, plain or bgzipped.")]
Regions = Annotated[Path | None, Option(help="BED file of the regions to work on.")]
Threads = Annotated[int | None, Option(help="Worker threads.  [default: all CPUs]")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
PairOutput = Annotated[Path, Option("--output", "-o", help="New folder for the pair and its truth.")]
ModelInput = Annotated[Path | None, Option(help="A model file.  [default: the bundled one]")]
ModelOutput = Annotated[Path, Option("--output", "-o", help="The model file to write.")]
Epochs = Annotated[int | None, Option(help="At most.  [default: the recipe's]")]
WorkDir = Annotated[Path | None, Option(help="Keep what is needed to resume in this folder.")]
Device = Annotated[str | None, Option(help="cpu or cuda.  [default: cuda if there is one]")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]


def taking(group: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Gives a command the options of `group` too, and what that returns as its first argument."""
    shared = inspect.signature(group).parameters

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def run(**options: Any) -> Any:
            return command(group(**{name: options.pop(name) for name in shared}), **options)

        own = inspect.signature(command)
        parameters = [*list(own.parameters.values())[1:], *shared.values()]
        run.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


class ListOptions(TyperCommand):
    """Lets `--depth a b c` stand for `--depth a --depth b --depth c`, so that shell wildcards work."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        lists = {name for option in self.params if option.multiple for name in option.opts}
        expanded: list[str] = []
        current = ""
        for argument in args:
            if argument.startswith("-"):
                current = argument
            elif current in lists and expanded[-1] != current:
                expanded.append(current)
            expanded.append(argument)
        return super().parse_args(ctx, expanded)
