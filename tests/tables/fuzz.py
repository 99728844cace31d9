"""Damaged and hostile tables, models, panels, plans and cohorts, each read or refused with an InputError.

NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=FOLDER/cache python -m tests.tables.fuzz FOLDER ROUNDS [FIRST_SEED]
"""

from tests.kernels.checked_numba import catches

# isort: split
import faulthandler
import gzip
import json
import logging
import math
import random
import re
import resource
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import varhone
from tests.caller_files import HEADERS
from tests.cnv.lab import Lab
from tests.cnv.test_callers import TABLES
from tests.cnv.test_depth_files import COUNTS, KIT, MATRIX, TOOLS
from tests.stored_files import changed_model, changed_panel, constant_graph, members_of, write_zip
from varhone.cnv.callers import read_calls, read_truth
from varhone.cnv.depth_files import load_depth
from varhone.cnv.genes import read_genes
from varhone.cnv.sex_table import read_sexes
from varhone.cnv.targets import read_targets
from varhone.execution.parts import Outcome, open_parts, save_part
from varhone.execution.plan import Span
from varhone.execution.sheet import Column, read_sheet
from varhone.execution.stored import from_text, to_text
from varhone.genome.reference import Reference
from varhone.models.file import CNV_MODEL
from varhone.somatic.ensemble.files import OtherCalls
from varhone.synth.cohorts import write_calls

CELLS = [
    "", " ", "NA", "nan", "inf", "-1", "0", "1", "2", "1e", "1e+", "1e+400", "1E+08", "1e-400", "0.5", "1,5",
    "1.234", ".", "n", "na", "9" * 19, "9" * 400, "9" * 5000, str(2**31), str(2**36 - 1), "\uff12", "²", "é",
    "\0", '"', '"a\tb"', "#", "#REF!", "@", "*", "X", "Y", "chrM", "Total", "DEL", "gain", "<CN99>", "0/9",
    "<DUP>,<DEL>", "1|2", "./.", "END=0", "SVLEN=0", "SVLEN=-5,9", "CN=1,3", "1:5-2", "1:1-" + "9" * 30,
    "~nobody/a.bam", "chrom", "start", "sample", "gc", "A" * 300, "SSF=-1", "TLOD=inf",
]  # fmt: skip
VALUES = [None, True, -1, 0, 2, 1e308, 10**400, math.nan, math.inf, "", "cnv", "decont-types-1", [], [[]], {}]
VCF = "##fileformat=VCFv4.4|#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT A B"
CNV_VCFS = [
    f"{VCF}|1 10 . N <DEL>,<DUP> . PASS END=20;SVLEN=10 GT:CN 0/1:1 ./.:3|X 5 . N <CN0> . . END=9 GT 1 0",
    VCF.replace("|", "|##INFO=<ID=CN,Number=A>|") + "|1 10 . N <CNV>,<CNV> . . SVLEN=9,9;CN=0,2 GT 0/1 2/2",
]
SMALL_VARIANTS = "one 5 . N A,NT 9 PASS TLOD=4,5;SSF=0.1;STATUS=Somatic;SS=2;QSS=3 GT:SS:SSC 0/1:2:9 0/0:.:."
OTHER_CALLS = [
    *("|".join([*lines, "##contig=<ID=one,length=99>", VCF, SMALL_VARIANTS]) for lines in HEADERS.values()),
    "CHROM POS ID REF ALT if_MuTect M2_TLOD if_LoFreq|one 5 . N A 1 2.5 0|one 7 . NN N 0 nan 1",
]


def mutated_bytes(rng, content):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 4]) * bool(content)):
        at = rng.choice([rng.randrange(150), -rng.randrange(400), rng.randrange(1 << 30)]) % len(content)
        content[at] = rng.choice([0, 0xFF, rng.randrange(256), content[at] ^ 1 << rng.randrange(8)])
    return bytes(content[: rng.randrange(len(content) + 1)] if rng.random() < 0.15 else content)


def mutated_table(rng, table):
    """In `table`, spaces stand for tabs and bars for line ends."""
    rows = [line.split(" ") for line in table.split("|")]
    for _ in range(rng.choice([0, 1, 1, 1, 2, 5])):
        row, other = rng.choice(rows), rng.choice(rows)
        at, cell = rng.randrange(len(row)), rng.choice([*rng.sample(CELLS, 3), rng.choice(other)])
        match rng.randrange(6):
            case 0:
                rows.insert(rng.randrange(len(rows) + 1), list(row))
            case 1:
                row[at : at + rng.randrange(3)] = rng.choice([[cell], [cell, cell]])
            case 2:
                parts = re.split("([:;=,/-])", row[at])
                parts[rng.randrange(0, len(parts), 2)] = cell
                row[at] = "".join(parts)
            case 3 if len(rows) > 1:
                rows.remove(row)
            case _:
                row[at] = cell
    separator, ending = rng.choice("\t\t\t\t\t,; "), rng.choice(["\n", "\n", "\r\n", "\r", "\n\n"])
    content = "".join(separator.join(row).replace("#_", "# ") + ending for row in rows).encode()
    return mutated_bytes(rng, content) if rng.random() < 0.15 else content


class Fuzzer:
    """Each public method but `run` tries one input, made with `rng`."""

    def __init__(self, folder):
        self.folder, self.rng = folder, random.Random(0)
        (folder / "kit.bed").write_text(KIT.replace("|", "\n"))
        (folder / "ref.fa").write_text(f">one\n{'N' * 99}\n")
        (folder / "ref.fa.fai").write_text("one\t99\t5\t99\t100\n")
        self.reference, self.lab = Reference(folder / "ref.fa"), Lab(folder, 4, {"1": 50, "X": 10})
        self.matrix, self.kit_panel = self.lab.matrix(name="lab.tsv"), folder / "kit.panel"
        self.one_call = write_calls(folder / "one.tsv", [self.lab.call(0, 5, "DEL")])
        varhone.cnv_panel([self.matrix], self.kit_panel, threads=1)
        save_part(folder / "1.part", {"a": "b"}, 1, Outcome(["record"], {"reads": 1}, []))

    def _file(self, table, name="A.txt"):
        content = mutated_table(self.rng, table)
        if self.rng.random() < 0.1:
            name, content = f"{name.removesuffix('.gz')}.gz", gzip.compress(content, mtime=0)
            content = mutated_bytes(self.rng, content) if self.rng.random() < 0.3 else content
        (self.folder / name).write_bytes(content)
        return self.folder / name

    def _polish(self, **options):
        output = self.folder / "polished.tsv"
        [verdict] = varhone.polish_cnv([self.one_call], [self.matrix], output, threads=1, **options).verdicts
        assert verdict.probability is None or 0 <= verdict.probability <= 1 or verdict.copy_number is not None

    def calls(self):
        table = self.rng.choice([*("|".join(each[2:]) for each in TABLES.values()), *CNV_VCFS * 4])
        for call in self.rng.choice([read_calls, read_truth])([self._file(table)], ["A", "S"]):
            assert call.sample and call.contig and 0 <= call.start < call.end and (call.copy_number or 0) >= 0

    def depth(self):
        ours = f"##varhone_depth_format=1|##min_mapq=3|{MATRIX}"
        table = self.rng.choice([*TOOLS.values(), COUNTS, MATRIX, MATRIX, ours, "1 5 0.1|2 6 0.2|3 7 0.3"])
        file = self._file(table, self.rng.choice(["A.txt", "A.read_depths.txt"]))
        cohort = load_depth([file], targets=self.rng.choice([None, self.folder / "kit.bed"]))
        assert cohort.depth.shape == (len(set(cohort.samples)), len(cohort.targets))
        assert cohort.targets.are_in_order() and not ((cohort.depth < 0) | np.isinf(cohort.depth)).any()

    def targets(self):
        file = self._file("track name=x|1 5 9 A_exon1|1 7 20 gene=B,ex2|X 0 3 C")
        assert read_targets(file).are_in_order()
        if genes := read_genes(file):
            genes.under("1", 0, 99)

    def sheets(self):
        file = self._file("title|sample tumor normal sex|A a.bam n.bam F|B b.cram NA male")
        if self.rng.random() < 0.5:
            assert set(read_sexes(file, ["A", "B"])) <= {-1, 0, 1}
        else:
            for entry in read_sheet(file, [Column("tumor"), Column("normal", required=False)]):
                assert entry.files["tumor"].resolve()

    def other_callers(self):
        others = OtherCalls([self._file(self.rng.choice(OTHER_CALLS))], self.reference)
        assert np.isfinite(others.statements.between("one", 0, 99)[1]["scores"]).all()

    def parts(self):
        rng, file = self.rng, self.folder / "x.part"
        if rng.random() < 0.5:
            text = to_text([Span("one", 0, 9)]).encode()
            assert from_text(list[Span], rng.choice([text, mutated_bytes(rng, text)]), file) == [
                ("one", 0, 9)
            ]
            return
        file.write_bytes(mutated_bytes(rng, (self.folder / "1.part").read_bytes()))
        with open_parts(file) as parts:
            assert parts.read(1, {"a": "b"}) == (["record"], {"reads": 1}, [])

    def models(self):
        rng, file = self.rng, self.folder / "x.model"
        match rng.randrange(4):
            case 0:
                file.write_bytes(mutated_bytes(rng, CNV_MODEL.read_bytes()))
            case 1:
                key = rng.choice(["format_version", "task", "layout", "graphs", "thresholds", "card"])
                value = rng.choice(VALUES)
                changed_model(CNV_MODEL, file, **{key: rng.choice([value, [value], {"steps": value}])})
            case 2:
                changed_model(
                    CNV_MODEL, file, {"network": mutated_bytes(rng, members_of(CNV_MODEL)["network.onnx"])}
                )
            case 3:
                odd = rng.choice([(), (0,), (1,), (32,), (32, 1), (32, 3), (64, 3), (32, 3, 1)])
                shapes = {"classes": (32, 3), "ratio": (32,), rng.choice(["classes", "ratio", "other"]): odd}
                value = rng.choice([*np.float32([0, 1, -1, 3e38, np.nan, np.inf]), 1e300, 1, True])
                outputs = {name: np.full(shape, value) for name, shape in shapes.items()}
                changed_model(CNV_MODEL, file, {"network": constant_graph(**outputs)})
        self._polish(model=file)

    def panels(self):
        rng, file, members = self.rng, self.folder / "x.panel", members_of(self.kit_panel)
        name = rng.choice(list(members))
        match rng.randrange(3):
            case 0:
                file.write_bytes(mutated_bytes(rng, self.kit_panel.read_bytes()))
            case 1:
                write_zip(file, members | {name: mutated_bytes(rng, members[name])})
            case 2:
                kind = rng.choice(["i1", "i4", "u8", ">i8", "f2", "f8", "U9", "S3", "O", "?"])
                changes = np.flip, np.ravel, np.zeros_like, lambda old: np.resize(old, 0), np.transpose
                change = rng.choice(
                    [*changes, lambda old: np.ones(old.shape, kind), np.array(rng.choice(VALUES))]
                )
                changed_panel(self.kit_panel, file, **{name.removesuffix(".npy"): change})
        self._polish(panel=file)

    def cohorts(self):
        """Sound files of senseless depth, through both jobs and their kernels."""
        rng = self.rng
        contigs = sorted(
            rng.sample(["1", "2", "X", "Y", "chrM"], rng.randint(1, 4)), key=lambda c: (len(c), c)
        )
        sizes = {contig: rng.choice([1, 2, 7, 40, 90]) for contig in contigs}
        lab = Lab(self.folder, rng.choice([1, 2, 3, 4, 7]), sizes)
        samples, count = lab.depth.shape
        for _ in range(rng.randrange(5)):
            who, first = (
                rng.choice([rng.randrange(samples), slice(None)]),
                rng.choice([0, rng.randrange(count)]),
            )
            stretch = lab.depth[who, first : first + rng.choice([1, 9, count])]
            stretch[:] = rng.choice([0, 1, np.nan, 1e14, stretch // 2, stretch // 200, stretch * 2])
        firsts = [rng.randrange(count) for _ in range(3)]
        calls = [lab.call(rng.randrange(samples), first, rng.choice(["DEL", "DUP"]), 1) for first in firsts]
        calls.append(calls[0]._replace(start=0, end=10**8))
        panel = self.folder / "own.panel" if rng.random() < 0.3 else None
        if panel:
            varhone.cnv_panel([lab.matrix()], panel, threads=1)
        for verdict in lab.polish(*calls, panel=panel, discover=rng.random() < 0.6, threads=1).verdicts:
            assert verdict.probability is None or (0 <= verdict.probability <= 1 and verdict.copy_number >= 0)

    def run(self, seed, outcomes):
        tables = self.calls, self.depth, self.depth, self.targets, self.sheets, self.other_callers, self.parts
        for step, attempt in enumerate([*tables * 10, self.models, self.panels, self.cohorts]):
            self.rng.seed(f"{seed} {step}")
            faulthandler.dump_traceback_later(120, exit=True)  # a hang
            try:
                attempt()
                outcomes[f"{attempt.__name__} read"] += 1
            except varhone.InputError:
                outcomes[f"{attempt.__name__} refused"] += 1
            except Exception as error:
                error.add_note(f"seed {seed}, in {attempt.__name__}")
                raise


def main(folder, rounds, first=0):
    assert catches(3) and catches(-1)
    faulthandler.enable()
    logging.disable()
    warnings.simplefilter("error", RuntimeWarning)
    resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9, 2 * 10**9))
    fuzzer, outcomes = Fuzzer(folder), Counter()
    for seed in range(first, first + rounds):
        fuzzer.run(seed, outcomes)
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
