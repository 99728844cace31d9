"""Models and panels: those of released versions open, and unsound ones get one clear line."""

import math
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

import varhone
from tests.cnv.lab import Lab
from tests.stored_files import changed_model, changed_panel, constant_graph, graph_of, members_of, write_zip
from varhone.cnv.calls import DEL, NO_CALL, CnvCall
from varhone.cnv.depth_files import load_depth
from varhone.models.file import CNV_MODEL, SHORT_READ_MODEL
from varhone.somatic.scoring import _NETWORK_BATCH
from varhone.synth.cohorts import write_calls

STORED = Path(__file__).parents[1] / "stored"
PANEL, MATRIX = STORED / "panel-1.panel", STORED / "depth-1.tsv.gz"
"""Written by 0.2.0 from a simulated cohort: two samples are in the matrix, and eight in the panel."""


def test_a_released_matrix_is_judged_against_a_released_panel_as_it_was(tmp_path):
    cohort = load_depth([MATRIX])
    assert (cohort.measure, cohort.min_mapq, cohort.depth.sum()) == ("reads", 20, 100957)
    calls = write_calls(
        tmp_path / "calls.tsv", [CnvCall(name, "1", 2_642_007, 2_662_995, DEL) for name in cohort.samples]
    )
    result = varhone.polish_cnv([calls], [MATRIX], tmp_path / "polished.tsv", panel=PANEL)
    assert [(each.call, each.copy_number) for each in result.verdicts] == [(DEL, 1), (NO_CALL, 2)]
    assert [each.evidence.z_score for each in result.verdicts] == pytest.approx([-15.66, 0.09], abs=0.01)
    assert result.sexes == {"S001": "female", "S002": "male"}


@pytest.fixture
def refused(tmp_path):
    def check(cause, **options):
        lab = Lab(tmp_path, 4, {"1": 60})
        with pytest.raises(varhone.InputError, match=cause):
            lab.polish(lab.call(0, 5, DEL), **options)
        assert not (tmp_path / "polished.tsv").exists()

    return check


@pytest.mark.parametrize(
    "change",
    [
        {"sexes": np.negative},
        {"values": np.negative},
        {"values": lambda old: old + np.inf},
        {"values": np.transpose},
        {"values": lambda old: old.astype(object)},
        {"starts": np.flip, "ends": np.flip},
        {"ends": lambda old: old[1:]},
        {"firsts": lambda old: old + 1},
        {"contigs": ["1", "chr1", "Y"]},
        {"gc": lambda old: old * 100},
        {"measure": "bases"},
        {"build": "T2T"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_panel_that_does_not_hold_together(refused, tmp_path, change):
    refused("x.panel: is not a varhone panel", panel=changed_panel(PANEL, tmp_path / "x.panel", **change))


def test_an_array_that_claims_terabytes(refused, tmp_path):
    members = members_of(PANEL)
    members["starts.npy"] = members["starts.npy"].replace(b",), }" + b" " * 10, b"0" * 10 + b",), }")
    refused("x.panel: is not a varhone panel", panel=write_zip(tmp_path / "x.panel", members))


def test_a_panel_or_a_matrix_given_as_a_model(refused):
    for file in (PANEL, MATRIX):
        refused(f"{file.name}: is not a varhone model", model=file)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 2}, "has format version 2, and this release reads 1"),
        ({"thresholds": {"pass_qual": math.nan}}, "its threshold 'pass_qual' is nan"),
        ({"thresholds": {"steps": 10**400}}, "is not a varhone model"),
        ({"layout": ["cnv-targets-1"]}, "needs the unknown input layout"),
        ({"layout": "decont-types-1", "thresholds": {"steps": 0}}, "steps: 0 is out of range"),
    ],
)
def test_hostile_metadata(refused, tmp_path, change, cause):
    refused(f"x.model: {cause}", model=changed_model(CNV_MODEL, tmp_path / "x.model", **change))


def with_external_weights():
    weights = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[1], data_location=TensorProto.EXTERNAL)
    weights.external_data.add(key="location", value="depth.tsv")
    return graph_of([helper.make_node("Add", ["summary", "w"], ["classes"])], ["classes"], [weights])


ROWS = np.zeros((32, 3), np.float32)
GRAPHS = {
    "takes weights from another file": with_external_weights(),
    "holds a loop": graph_of([helper.make_node("Loop", ["", ""], ["classes"])], ["classes"]),
    "gives classes that is not a number": constant_graph(classes=ROWS * np.nan, ratio=ROWS[:, 0]),
    "gives classes in another shape": constant_graph(classes=ROWS[:, :2], ratio=ROWS[:, 0]),
    "gives no classes": constant_graph(ratio=ROWS[:, 0]),
    "does not fit the inputs": constant_graph("matrix", classes=ROWS, ratio=ROWS[:, 0]),
    "does not fit": constant_graph(classes=ROWS[:1], ratio=ROWS[:1, 0]),
}


@pytest.mark.parametrize("cause", GRAPHS)
def test_hostile_graphs(refused, tmp_path, cause):
    model = changed_model(CNV_MODEL, tmp_path / "x.model", {"network": GRAPHS[cause]})
    refused(f"x.model: has a graph that {cause}", model=model)


def test_a_somatic_network_that_gives_nan_is_no_empty_success(pair, tmp_path):
    network = constant_graph("statistics", somatic=np.full(_NETWORK_BATCH, np.nan, np.float32))
    model = changed_model(SHORT_READ_MODEL, tmp_path / "x.model", {"network": network})
    with pytest.raises(varhone.InputError, match=r"x\.model: .* gives somatic that is not a number"):
        varhone.call_somatic(
            pair.tumor, pair.normal, pair.reference, tmp_path / "calls.vcf", model=model, threads=1
        )
