"""Default calls on the held-out real pairs, beside the peers', and where true variants are lost.

python benchmarks/accuracy.py DATA [--model FILE]
"""

import argparse
import csv
import tempfile
from collections import Counter
from pathlib import Path

import varhone
from varhone.genome.variants import read_variants
from varhone.somatic.candidates import as_variants
from varhone.somatic.evidence import supports
from varhone.somatic.inputs import open_pair
from varhone.somatic.layout import counted_candidates, pair_evidence
from varhone.somatic.rules import DEFAULT_RULES, MIN_ALT_FRAGMENTS
from varhone.somatic.scoring import SomaticModel
from varhone.synth.pair import PairFolder

PAIRS = ("spiked", "mixed", "contaminated", "dream", "quiet")
PEERS = ("neusomatic", "strelka2")


def print_table(*rows):
    for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]):
        print("|", " | ".join(map(str, row)), "|")
    print()


def score_rows(pair, model, peers):
    with tempfile.TemporaryDirectory() as scratch:
        calls = varhone.call_somatic(
            *pair.files[:3], Path(scratch) / "calls.vcf", regions=pair.regions, model=model
        )
        scores = varhone.evaluate_somatic(calls.output, pair.truth, pair.reference, regions=pair.regions)
    for score in scores[:2]:
        f1s = [score.f1, *(peers[pair.path.name, peer, score.kind] for peer in PEERS), score.best_f1]
        shown = [f"{f1:.3f}" if score.truth else "" for f1 in f1s]
        yield pair.path.name, score.kind, score.truth, score.fn, score.fp, *shown


def losses(pair, model):
    inputs = open_pair(*pair.files[:3], pair.regions)
    truth = {v for v, _ in read_variants(pair.truth, inputs.reference) if inputs.regions.contains(*v[:2])}

    def fates(window):
        candidates, counts = counted_candidates(window, DEFAULT_RULES, window.start, window.stop)
        kept = model.sieve.log_odds(counts) >= model.sieve_log_odds
        support = supports(pair_evidence(window, candidates, window.tumor.scan.pool))
        rows = zip(as_variants(candidates, window), kept, support, strict=True)
        return [(keep, tumor.alt) for variant, keep, (tumor, _) in rows if variant in truth]

    found = [fate for window in inputs.map_windows(fates, DEFAULT_RULES, 1) for fate in window]
    dropped = [alt for keep, alt in found if not keep]
    return Counter(
        truth=len(truth),
        rules=len(truth) - len(found),
        sieve=len(dropped),
        callable=sum(alt >= MIN_ALT_FRAGMENTS for alt in dropped),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path)
    arguments = parser.parse_args()
    somatic = arguments.data / "data/somatic"
    with (somatic / "peers.tsv").open() as table:
        peers = {
            (r["pair"], r["caller"], r["kind"]): float(r["f1"]) for r in csv.DictReader(table, delimiter="\t")
        }
    pairs = [PairFolder(somatic / "test" / name) for name in PAIRS]
    print_table(
        ["pair", "kind", "true", "missed", "false", "F1", "NeuSomatic F1", "Strelka2 F1", "our best F1"],
        *(row for pair in pairs for row in score_rows(pair, arguments.model, peers)),
    )
    model = SomaticModel(arguments.model)
    lost = sum((losses(pair, model) for pair in pairs), Counter())
    stages = {"rules": "candidate rules", "sieve": "sieve", "callable": "sieve, and in 2 or more fragments"}
    print_table(
        ["lost to", f"of {lost['truth']} true variants", "share"],
        *([title, lost[key], f"{lost[key] / lost['truth']:.2%}"] for key, title in stages.items()),
    )


if __name__ == "__main__":
    main()
