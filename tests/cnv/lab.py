"""A simulated cohort whose CNVs a test puts in."""

import varhone
from varhone.cnv.calls import CnvCall
from varhone.cnv.cohort import Cohort
from varhone.cnv.depth_matrix import write_matrix
from varhone.synth.cohorts import simulate_cohort, write_calls

FEMALE, MALE = 0, 1
X, Y = 3000, 3400
"""The first rows of these contigs. X begins in PAR1."""


class Lab:
    def __init__(self, folder, samples=20, sizes=None):
        self.folder = folder
        self.cohort = simulate_cohort(samples, sizes or {"1": X, "X": Y - X, "Y": 150}, seed=3)[0]
        self.depth, self.targets = self.cohort.depth, self.cohort.targets

    def change(self, samples, first, ratio, size=8):
        self.depth[samples, first : first + size] = (
            self.depth[samples, first : first + size] * ratio
        ).round()

    def call(self, sample, first, kind, size=8):
        contig = self.targets.contig_of(first)
        start, end = int(self.targets.starts[first]), int(self.targets.ends[first + size - 1])
        return CnvCall(self.cohort.samples[sample], contig, start, end, kind)

    def matrix(self, samples=slice(None), name="depth.tsv"):
        write_matrix(
            self.folder / name,
            Cohort(self.targets, self.cohort.samples[samples], self.depth[samples]),
            "reads",
            0,
        )
        return self.folder / name

    def polish(self, *calls, samples=slice(None), **options):
        table = write_calls(self.folder / "calls.tsv", calls)
        return varhone.polish_cnv([table], [self.matrix(samples)], self.folder / "polished.tsv", **options)

    def verdicts(self, *calls, **options):
        return [(verdict.call, verdict.copy_number) for verdict in self.polish(*calls, **options).verdicts]
