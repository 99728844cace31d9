"""Default calls on the held-out real pairs beside the peers', where true variants are lost, and QUAL's worth.

python benchmarks/accuracy.py DATA [--model FILE]
"""

import argparse
import csv
import tempfile
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np

import varhone
from varhone.genome.reference import Reference
from varhone.genome.regions import load_regions
from varhone.genome.variants import read_variants
from varhone.somatic.features.layout import propose
from varhone.somatic.inputs import open_pair
from varhone.somatic.rules import DEFAULT_RULES
from varhone.somatic.scanning.candidates import as_variants
from varhone.somatic.scoring import SomaticModel
from varhone.synth.pair import PairFolder

SHORT, LONG = ("spiked", "mixed", "contaminated", "dream", "quiet"), ("hifi", "ont")
KINDS = ("snv", "indel")
QUALS = (0, 0.5, 3, 10, 20, np.inf)


def print_table(*rows):
    for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]):
        print("|", " | ".join(map(str, row)), "|")
    print()


def scores_of(pair, model=None, **options):
    """Of SNVs and of indels, then of their strata."""
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch) / "calls.vcf"
        varhone.call_somatic(*pair.files[:3], output, regions=pair.regions, model=model, **options)
        return varhone.evaluate_somatic(output, pair.truth, pair.reference, regions=pair.regions)


def truth_of(pair):
    reference = Reference(pair.reference)
    regions = load_regions(pair.regions, reference)
    return {v for v, _ in read_variants(pair.truth, reference) if regions.contains(*v[:2])}, regions


def score_row(name, score, peers):
    theirs = peers[name, score.kind]
    f1s = [score.f1, *(theirs.get(peer, {}).get("f1") for peer in ("neusomatic", "strelka2")), score.best_f1]
    f1s += [max((peer["best_f1"] for peer in theirs.values()), default=None)]
    shown = [f"{float(f1):.3f}" if score.truth and f1 is not None else "" for f1 in f1s]
    return name, score.kind, score.truth, score.fn, score.fp, *shown


def losses(pair, model):
    inputs, (truth, _) = open_pair(*pair.files[:3], pair.regions), truth_of(pair)

    def alleles(least):
        def of(window):
            proposal = propose(
                window,
                DEFAULT_RULES,
                inputs.glance,
                0,
                lambda found: model.sieve.log_odds(found.counts) >= least,
            )
            return as_variants(proposal.candidates, proposal.window)

        return {variant for found in inputs.map_windows(of, DEFAULT_RULES, 1) for variant in found}

    proposed, sieved = truth & alleles(-np.inf), truth & alleles(model.sieve_log_odds)
    return Counter(truth=len(truth), rules=len(truth - proposed), sieve=len(proposed - sieved))


def chances_and_outcomes(pair, model):
    """Of each record, with QUAL told the pair's own density of variants."""
    truth, regions = truth_of(pair)
    with tempfile.TemporaryDirectory() as scratch:
        output, rate = Path(scratch) / "calls.vcf", 1e6 * len(truth) / regions.size
        varhone.call_somatic(
            *pair.files[:3], output, regions=pair.regions, model=model, mutation_rate=rate, min_qual=0
        )
        called = read_variants(output, Reference(pair.reference))
        return [
            (float(fields[5]), v in truth)
            for v, fields in called
            if "FewReads" not in fields[6] and regions.contains(*v[:2])
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, help="for the short-read pairs")
    arguments = parser.parse_args()
    somatic, peers = arguments.data / "data/somatic", defaultdict(dict)
    with (somatic / "peers.tsv").open() as table:
        for row in csv.DictReader(table, delimiter="\t"):
            peers[row["pair"], row["kind"]][row["caller"]] = row
    pairs = {name: PairFolder(somatic / "test" / name) for name in (*SHORT, *LONG)}
    scores = {
        name: scores_of(pair, arguments.model if name in SHORT else None)[:2] for name, pair in pairs.items()
    }
    totals = [
        [
            "all short",
            kind,
            *(sum(getattr(scores[name][row], field) for name in SHORT) for field in ("truth", "fn", "fp")),
        ]
        for row, kind in enumerate(KINDS)
    ]
    print_table(
        [
            "pair",
            "kind",
            "true",
            "missed",
            "false",
            "F1",
            "NeuSomatic F1",
            "Strelka2 F1",
            "best F1",
            "peers' best F1",
        ],
        *(score_row(name, score, peers) for name in SHORT for score in scores[name]),
        *(row + [""] * 5 for row in totals),
        *(score_row(name, score, peers) for name in LONG for score in scores[name]),
    )

    model = SomaticModel(arguments.model, long_reads=False)
    lost = sum((losses(pairs[name], model) for name in SHORT), Counter())
    stages = {"rules": "candidate rules", "sieve": "sieve"}
    print_table(
        ["lost to", f"of {lost['truth']} true variants", "share"],
        *([title, lost[key], f"{lost[key] / lost['truth']:.2%}"] for key, title in stages.items()),
    )

    quals, true = np.array(
        [row for name in SHORT[:3] for row in chances_and_outcomes(pairs[name], arguments.model)]
    ).T
    bins = {f"{low:g} to {high:g}": (low <= quals) & (quals < high) for low, high in pairwise(QUALS)}
    print_table(
        ["QUAL", "records", "true by QUAL", "true"],
        *(
            [name, rows.sum(), f"{(1 - 10 ** (quals[rows] / -10)).sum():.1f}", int(true[rows].sum())]
            for name, rows in bins.items()
        ),
    )


if __name__ == "__main__":
    main()
