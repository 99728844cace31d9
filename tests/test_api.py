"""Each command is one function of the API, and neither is slow to start."""

import dataclasses
import inspect
import json
import re
import shlex
import subprocess
import sys

import pytest
import typer

import varhone
from tests.helpers import run_cli
from varhone.cli.main import app

NAMED_OTHERWISE = {"models show": {"model"}}
"""Arguments whose released names differ: `load_model` takes a `path`."""


def leaves(command, *path):
    if not hasattr(command, "commands"):
        return {" ".join(path): command}
    return {k: v for name, each in command.commands.items() for k, v in leaves(each, *path, name).items()}


COMMANDS = leaves(typer.main.get_command(app))


def function_of(name):
    [called] = set(re.findall(r"\bvarhone\.([a-z_]+)\(", inspect.getsource(COMMANDS[name].callback)))
    return getattr(varhone, called)


def defaults_of(function):
    """By argument, with a dataclass of settings standing for its fields too."""
    defaults = {name: each.default for name, each in inspect.signature(function).parameters.items()}
    for value in list(defaults.values()):
        if dataclasses.is_dataclass(value):
            defaults |= dataclasses.asdict(value)
    return defaults


def loaded_by(code):
    script = f"import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); {code}"
    return set(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr.split())


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_that_parses(name):
    examples = re.findall(rf"Example: varhone {name}(.*)", COMMANDS[name].help)
    assert examples
    for example in examples:
        COMMANDS[name].make_context(name, shlex.split(example))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_its_functions_argument_names_and_defaults(name):
    defaults, options = defaults_of(function_of(name)), COMMANDS[name].params
    assert {option.name for option in options} - set(defaults) == NAMED_OTHERWISE.get(name, set())
    given = {option.name: option.default for option in options if option.default is not None}
    assert given == {name: defaults[name] for name in given}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_function_is_typed_and_documented(name):
    function = function_of(name)
    assert set(function.__annotations__) == {*inspect.signature(function).parameters, "return"}
    assert function.__doc__


def test_importing_loads_no_heavy_library():
    modules = loaded_by("import varhone")
    assert b"varhone" in modules
    assert not modules & {b"numpy", b"numba", b"pandas", b"typer"}


def test_help_loads_no_heavy_library():
    modules = loaded_by("from varhone.cli.main import main; sys.argv[1:] = ['--help']; main()")
    assert b"varhone.cli.somatic" in modules
    assert not modules & {b"numpy", b"numba", b"matplotlib", b"onnxruntime", b"pysam"}


def test_the_version_is_all_that_is_printed():
    result = run_cli("--version")
    assert re.fullmatch(r"\d+\.\d+\.\d+\S*\n", result.stdout)
    assert (result.returncode, result.stderr) == (0, "")


def test_every_listed_model_can_be_shown():
    header, *rows = (line.split("\t") for line in run_cli("models", "list").stdout.splitlines())
    listed = [dict(zip(header, row, strict=True)) for row in rows]
    assert [model["name"] for model in listed] == ["short-read", "long-read", "ensemble", "cnv"]
    for model in listed:
        shown = json.loads(run_cli("models", "show", model["name"]).stdout)
        assert shown["layout"] == model["layout"]
        assert shown["card"] == varhone.load_model(model["path"]).card
