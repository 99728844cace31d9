import ast
from pathlib import Path

import varhone

LEVELS = [
    {"errors"},
    {"archives", "compiled", "files"},
    {"frames", "genome", "multiqc", "tables"},
    {"reads"},
    {"models"},
    {"execution"},
    {"somatic", "cnv"},
    {"evaluate", "synth"},
    {"training"},
    {"report"},
    {"demonstration"},
    {"cli", "__init__"},
]
LEVEL_OF = {name: level for level, names in enumerate(LEVELS) for name in names}
PACKAGE = Path(varhone.__file__).parent


def imports():
    for file in PACKAGE.rglob("*.py"):
        room = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom):
                yield room, node.module.split(".")
            elif isinstance(node, ast.Import):
                yield from ((room, alias.name.split(".")) for alias in node.names)


def test_imports_point_down():
    edges = {(room, path[1]) for room, path in imports() if path[0] == "varhone" and path[1:]}
    assert [edge for edge in edges if edge[0] != edge[1] and LEVEL_OF[edge[0]] <= LEVEL_OF[edge[1]]] == []


def test_only_training_imports_torch():
    assert {room for room, path in imports() if path[0] == "torch"} == {"training"}
