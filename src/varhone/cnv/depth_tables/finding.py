"""Which files hold depth, among those given and those in the folders given."""

import gzip
import logging
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from varhone.cnv.depth_samples import sample_of_file
from varhone.cnv.depth_tables.formats import NotDepth, open_depth
from varhone.files import PathArg, as_paths, input_file

_INDEXES = {".bai", ".crai", ".csi", ".tbi", ".fai", ".gzi"}
_log = logging.getLogger(__name__)


def depth_files(paths: Sequence[PathArg], targets: PathArg | None) -> list[Path]:
    """A folder stands for the depth files, BAMs and CRAMs directly in it."""
    given = map(Path, as_paths(paths))
    return [
        file
        for path in given
        for file in (_in_folder(path, targets) if path.is_dir() else [input_file(path)])
    ]


def _leading_bytes(path: Path) -> bytes:
    with input_file(path).open("rb") as file:
        start = file.read(256)
    if start.startswith(b"\x1f\x8b"):
        with suppress(OSError, EOFError, zlib.error), gzip.open(path) as file:
            return file.read(256)
        return b""  # whatever reads it next names the damage
    return start


def is_alignment(path: Path) -> bool:
    return path.suffix.lower() in (".bam", ".cram") or _leading_bytes(path).startswith((b"BAM\1", b"CRAM"))


def require_text(path: Path) -> None:
    start = _leading_bytes(path)
    if start.startswith(b"\x89HDF"):
        raise NotDepth(path, "is HDF5", "run GATK CollectReadCounts with --format TSV")
    if start.startswith(b"chrom\tlength\tbases\tmean"):
        raise NotDepth(path, "is mosdepth's summary by contig", "give its .regions.bed.gz, made with --by")
    if b"\0" in start and not start.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise NotDepth(path)


def _in_folder(path: Path, targets: PathArg | None) -> list[Path]:
    by_target, by_base, skipped = [], [], []
    for file in sorted(path.iterdir()):
        if file.name.startswith(".") or file.suffix in _INDEXES or file.is_dir():
            continue
        try:
            if not is_alignment(file):
                require_text(file)
                if open_depth(file, targets).by_base:
                    by_base.append(file)
                    continue
            by_target.append(file)
        except NotDepth:
            skipped.append(file.name)
    # mosdepth writes both kinds for each sample.
    named = set(map(sample_of_file, by_target))
    files = sorted(by_target + [file for file in by_base if sample_of_file(file) not in named])
    if not files:
        raise NotDepth(path, "holds no depth file of a known kind")
    if skipped:
        _log.warning(
            "%s: skipped as holding no depth: %s (%d in all)", path, ", ".join(skipped[:3]), len(skipped)
        )
    return files
