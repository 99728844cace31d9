"""`varhone models`: list, show and import."""

import json
import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Typer

import varhone
from varhone.cli.options import ModelOutput

app = Typer(no_args_is_help=True, help="List and look into models, and import other tools' weights.")


@app.command("list")
def list_() -> None:
    """Print the bundled models and what each is for, as a tab-separated table.

    Example: varhone models list
    """
    models = varhone.list_models()
    for row in [models[0]._fields, *models]:
        print(*row, sep="\t")


@app.command()
def show(
    model: Annotated[str, Argument(help="A model file, or a name that `models list` prints.")],
) -> None:
    """Print a model's thresholds and card as JSON.

    Example: varhone models show short-read
    """
    from varhone.models.file import BUNDLED

    loaded = varhone.load_model(BUNDLED.get(model, model))
    print(json.dumps({**vars(loaded), "graphs": list(loaded.graphs)}, indent=2))


@app.command("import")
def import_(
    file: Annotated[Path, Argument(help="A NeuSomatic checkpoint (.pth) or a DECoNT model (.h5).")],
    output: ModelOutput,
) -> None:
    """Turn another tool's weights into a model file for --model. No code in the file is run.

    Example: varhone models import DECoNT_xhmm.h5 -o xhmm.model
    """
    model = varhone.import_model(file, output)
    command = "somatic call" if model.task == "somatic" else "cnv polish"
    logging.getLogger(__name__).info("wrote %s; give it to `varhone %s --model`", output, command)
