"""The folder that holds a labelled tumour/normal pair, as `spike` and `mix` write it and `train` reads it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from varhone.errors import InputError
from varhone.genome.reference import Reference
from varhone.genome.regions import Regions
from varhone.genome.variants import Variant
from varhone.genome.vcf import write_vcf


@dataclass(frozen=True)
class PairFolder:
    path: Path

    def _first_of(self, *names: str) -> Path:
        for name in names:
            if (self.path / name).exists():
                return self.path / name
        raise InputError(self.path, f"has no {' or '.join(names)}", "give a folder made by `spike` or `mix`")

    @property
    def tumor(self) -> Path:
        return self._first_of("tumor.bam", "tumor.cram")

    @property
    def normal(self) -> Path:
        return self._first_of("normal.bam", "normal.cram")

    @property
    def reference(self) -> Path:
        return self._first_of("reference.fa.gz", "reference.fa")

    @property
    def truth(self) -> Path:
        return self._first_of("truth.vcf.gz", "truth.vcf")

    @property
    def regions(self) -> Path:
        """Where the truth is complete."""
        return self._first_of("regions.bed")

    @property
    def files(self) -> tuple[Path, ...]:
        return self.tumor, self.normal, self.reference, self.truth, self.regions


def write_labels(
    folder: Path, output: Path, reference: Reference, truth: Iterable[tuple[Variant, float]], judged: Regions
) -> None:
    """Write the truth, with expected fractions, its regions and a link to the reference."""
    order = {contig: number for number, contig in enumerate(reference.lengths)}
    records = (
        f"{contig}\t{position + 1}\t.\t{ref}\t{alt}\t.\tPASS\tAF={fraction:.4g}"
        for (contig, position, ref, alt), fraction in sorted(
            truth, key=lambda row: (order[row[0].contig], row)
        )
        if judged.contains(contig, position)
    )
    meta = ['##INFO=<ID=AF,Number=A,Type=Float,Description="Expected allele fraction in the tumour">']
    write_vcf(folder / "truth.vcf.gz", reference, meta, [], records)
    judged.write_bed(folder / "regions.bed")
    # Links are relative to where the folder will be, so that it can move with its reference.
    home = output.resolve()
    compressed = Path(f"{reference.path}.gzi").exists()
    for suffix in ("", ".fai", ".gzi")[: 2 + compressed]:
        link = folder / f"reference.fa{'.gz' * compressed}{suffix}"
        link.symlink_to(os.path.relpath(Path(f"{reference.path}{suffix}").resolve(), home))
