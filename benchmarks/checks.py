"""The sample checks on real reads whose faults are known.

python benchmarks/checks.py DATA
"""

import logging
import sys
import tempfile
from pathlib import Path

from accuracy import LONG, SHORT, print_table

import varhone
from varhone.synth.pair import PairFolder

SHOWN = ("identity", "swap", "foreign_dna_in_tumor", "tumor_in_normal")
FAMILY, LOCUS = "hipstr_str_2x250", "ashkenazi_abo_2x250"


def cases(data, scratch):
    """Each one's title, tumour, normal, and the folder of its reference and regions."""
    for name in (*SHORT, *LONG):
        pair = PairFolder(data / "test" / name)
        yield f"`{name}`", pair.tumor, pair.normal, pair.path
    pair = PairFolder(data / "test/spiked")
    yield "`spiked`, swapped", pair.normal, pair.tumor, pair.path
    for title, folder, tumor, normal in (
        ("daughter against father, 114 kb at 12x", FAMILY, "NA12878", "NA12891"),
        ("strangers, one locus of 20 kb", LOCUS, "HG004", "HG003"),
    ):
        folder = data / "train" / folder
        yield title, folder / f"{tumor}.bam", folder / f"{normal}.bam", folder
    folder = data / "train" / LOCUS
    for share in (0.05, 0.1, 0.3):
        files = folder / "HG003.bam", folder / "HG004.bam", folder / "reference.fa.gz"
        pair = varhone.mix(*files, scratch / f"{share}", regions=folder / "regions.bed", purity=share)
        yield f"{share:.0%} of a stranger, that locus", pair.tumor, pair.normal, folder


def main():
    logging.disable(logging.WARNING)
    rows = [("pair", "same person", "order", "foreign DNA in the tumour", "tumour in the normal")]
    with tempfile.TemporaryDirectory() as scratch:
        for title, tumor, normal, folder in cases(Path(sys.argv[1]) / "data/somatic", Path(scratch)):
            checks = varhone.call_somatic(
                tumor, normal, folder / "reference.fa.gz", Path(scratch) / "calls.vcf",
                regions=folder / "regions.bed", allow_different_people=True,
            ).checks  # fmt: skip
            shown = [checks[name] for name in SHOWN]
            figures = [
                "" if c.status == "unknown" or c.name == "swap" else f" ({c.value:.1%})" for c in shown
            ]
            rows.append(
                (title, *(check.status + figure for check, figure in zip(shown, figures, strict=True)))
            )
    print_table(*rows)


if __name__ == "__main__":
    main()
