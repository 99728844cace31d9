"""The DECoNT paper's network and baselines beside ours: trained on the spiked training cohorts' real calls,
and scored on the held-out cohorts. Then the paper's cross-caller test.

python benchmarks/cnv_methods.py DATA     (needs the train and bench extras)
"""

import argparse
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import torch
from accuracy import print_table
from cnv_accuracy import COHORTS, scored, spiked_together
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVC

from varhone.cnv import evidence, windows
from varhone.cnv.callers import read_calls, read_truth
from varhone.cnv.calls import DEL, NO_CALL, Verdict
from varhone.cnv.depth_files import load_depth
from varhone.cnv.expectation import Expectation
from varhone.cnv.levels import levels_of
from varhone.cnv.output import write_verdicts
from varhone.cnv.scoring import BATCH, CLASSES, CnvModel, describe, judge
from varhone.evaluate.cnv_truth import Truth, read_unknown
from varhone.models.inference import Graph, as_columns
from varhone.training.cnv import fit_polisher
from varhone.training.cnv_examples import TESTING, TRAINING, VALIDATION, labelled
from varhone.training.cnv_networks import ARCHITECTURES

# The held-out cohorts are the real test; these chromosomes only stop training and fill in the model's card.
PARTS = {"3": VALIDATION, "7": VALIDATION}
CROSSED = {"XHMM": "xhmm.xcnv", "CODEX2": "codex2.txt", "CoNIFER": "conifer.txt"}


@cache
def opened(folder):
    cohort = load_depth([folder / "counts.tsv.gz"])
    return cohort, Expectation(levels_of(cohort, "GRCh37"))


def training_columns(data, layout, file=""):
    examples = []
    for folder in sorted(data.glob("data/cnv/train/spiked_*")):
        cohort, expectation = opened(folder)
        truth = Truth(
            read_truth([folder / "truth.tsv"]), cohort.targets, read_unknown(folder / "unknown.bed")
        )
        calls = read_calls([folder / "calls" / file], cohort.samples)
        parted = [(call, PARTS.get(call.contig.removeprefix("chr"), TRAINING)) for call in calls]
        examples += [example for _, example in labelled(layout, cohort, expectation, parted, truth)]
    examples += [
        example | {"part": np.array(TESTING)} for example in examples if example["part"] == VALIDATION
    ]
    return as_columns(examples)


def with_graph(layout, graph):
    return layout, lambda calls, described: judge(graph, calls, described, 0.5)


def network(data, architecture, file=""):
    layout = ARCHITECTURES[architecture][1]
    with tempfile.TemporaryDirectory() as work:
        model = fit_polisher(
            training_columns(data, layout, file), architecture, None, Path(work), 0, torch.device("cpu")
        )
    return with_graph(layout, Graph(model.graphs["network"], BATCH))


def call_by_call(layout, decide):
    """`decide` gives a call's kind and copy number from its evidence and inputs."""

    def polish(calls, described):
        for call, (seen, inputs) in zip(calls, described, strict=True):
            kind, copies = decide(call, seen, inputs) if inputs else (call.kind, None)
            yield Verdict(call, kind, None, copies, seen)

    return layout, polish


def summarised(inputs):
    """The baselines' input: the mean depth under the call, and the caller's call."""
    shown = np.ma.masked_equal(inputs["windows"], windows.PADDING)
    return np.column_stack([np.atleast_1d(shown.mean(-1)), np.atleast_2d(inputs["call"])])


def baselines(data):
    columns = training_columns(data, windows.LAYOUT)
    rows = columns["part"] != TESTING
    features = summarised(columns)[rows]

    def classifier(model):
        fitted = make_pipeline(StandardScaler(), model).fit(features, columns["class"][rows])
        return call_by_call(
            windows.LAYOUT, lambda call, seen, inputs: (CLASSES[fitted.predict(summarised(inputs))[0]], None)
        )

    polynomial = make_pipeline(StandardScaler(), PolynomialFeatures(2), Ridge()).fit(
        features, columns["copy_number"][rows]
    )

    def regress(call, seen, inputs):
        copies = max(round(polynomial.predict(summarised(inputs))[0]), 0)
        return CLASSES[0 if copies == 2 else 1 if copies < 2 else 2], copies

    return {
        "logistic regression": classifier(LogisticRegression(class_weight="balanced")),
        "SVM": classifier(SVC(class_weight="balanced")),
        "polynomial regression": call_by_call(windows.LAYOUT, regress),
    }


def by_ratio(call, seen, inputs):
    holds = seen.depth_ratio < 0.7 if call.kind == DEL else seen.depth_ratio > 1.3
    return (call.kind, round(2 * seen.depth_ratio)) if holds else (NO_CALL, 2)


def scores_of(data, method, file=""):
    (layout, polish), scores = method, []
    for name in COHORTS:
        cohort, expectation = opened(data / "data/cnv/test" / name)
        calls = read_calls([data / "data/cnv/test" / name / "calls" / file], cohort.samples)
        samples = [cohort.samples.index(call.sample) for call in calls]
        described = describe(layout, cohort, expectation, samples, calls)
        with tempfile.TemporaryDirectory() as scratch:
            write_verdicts(
                Path(scratch) / "x.tsv", list(polish(calls, described)), cohort.targets, cohort.samples
            )
            scores.append(scored(data, name, Path(scratch) / "x.tsv"))
    return scores


def percentages(shares):
    return [f"{share:.1%}" for share in shares]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, bundled = parser.parse_args().data, CnvModel(None)
    torch.set_num_threads(1)
    default = with_graph(bundled.layout, bundled.graph)
    methods = {
        "the bundled model (trained on planted CNVs)": default,
        "its architecture, `contextual`": network(data, "contextual"),
        "the paper's architecture, `decont`": network(data, "decont"),
        "our depth ratio under 0.7 or over 1.3": call_by_call(evidence.LAYOUT, by_ratio),
        **baselines(data),
    }
    rows = []
    for title, method in methods.items():
        trios, _, hapmap = scores = scores_of(data, method)
        error = "" if title in ("logistic regression", "SVM") else f"{trios['copy_number_error']:.2f}"
        rows.append(
            [
                title,
                *percentages(spiked_together(scores)),
                error,
                f"{hapmap['precision']:.2f}",
                f"{hapmap['true_kept']:.1%}",
            ]
        )
    titles = [
        "spiked: true kept",
        "false dropped",
        "`spiked_trios18`: copy number error",
        "`hapmap8_odd`: precision",
        "true kept",
    ]
    print_table(["method", *titles], *rows)

    crossed = {
        f"`decont` trained on {caller}": network(data, "decont", file) for caller, file in CROSSED.items()
    }
    print_table(
        ["spiked: true kept, false dropped", *(f"{caller}'s calls" for caller in CROSSED)],
        *(
            [
                title,
                *(
                    ", ".join(percentages(spiked_together(scores_of(data, method, file))))
                    for file in CROSSED.values()
                ),
            ]
            for title, method in {**crossed, "the bundled model": default}.items()
        ),
    )


if __name__ == "__main__":
    main()
