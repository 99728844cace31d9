"""Models and panels with one thing changed."""

import io
import json
import zipfile

import numpy as np
from onnx import TensorProto, helper, numpy_helper


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_zip(path, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def changed_model(source, path, new_graphs=None, /, **metadata):
    members = members_of(source)
    members["model.json"] = json.dumps(json.loads(members["model.json"]) | metadata)
    return write_zip(path, members | {f"{name}.onnx": graph for name, graph in (new_graphs or {}).items()})


def changed_panel(source, path, **arrays):
    """Each change is the new array, or a function of the old one."""
    members = members_of(source)
    for name, array in arrays.items():
        new = io.BytesIO()
        np.save(new, array(np.load(io.BytesIO(members[f"{name}.npy"]))) if callable(array) else array)
        members[f"{name}.npy"] = new.getvalue()
    return write_zip(path, members)


def graph_of(nodes, outputs, constants=(), takes="summary"):
    inputs = [helper.make_tensor_value_info(takes, TensorProto.FLOAT, None)]
    graph = helper.make_graph(
        nodes, "g", inputs, list(map(helper.make_empty_tensor_value_info, outputs)), constants
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return model.SerializeToString()


def constant_graph(takes="summary", **outputs):
    """Whatever it is given."""
    constants = [numpy_helper.from_array(np.asarray(value), f"{name}_") for name, value in outputs.items()]
    nodes = [helper.make_node("Identity", [f"{name}_"], [name]) for name in outputs]
    return graph_of(nodes, outputs, constants, takes)
