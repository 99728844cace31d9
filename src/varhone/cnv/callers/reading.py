"""Reading many files of calls as one list."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from varhone.cnv.callers.naming import samples_in_name, stem
from varhone.cnv.callers.tabular import read_table
from varhone.cnv.callers.vcf import is_vcf, read_vcf
from varhone.cnv.calls import NO_CALL, CnvCall
from varhone.errors import InputError
from varhone.files import PathArg

_log = logging.getLogger(__name__)
_INDEXES = (".tbi", ".csi", ".idx")


def read_calls(paths: Sequence[PathArg], samples: Sequence[str] = ()) -> list[CnvCall]:
    """Every deletion and duplication in some files or folders, in their order.

    A file that does not name its sample belongs to the one of `samples` that is in its name.
    """
    return [call for call in _read(paths, samples, truth=False) if call.kind != NO_CALL]


def read_truth(paths: Sequence[PathArg], samples: Sequence[str] = ()) -> list[CnvCall]:
    """As `read_calls`, but normal places are kept as NO_CALL, and a copy number needs no type."""
    return _read(paths, samples, truth=True)


def call_files(paths: Sequence[PathArg]) -> list[Path]:
    """Each file once, with a folder standing for all that is under it."""
    files: dict[Path, Path] = {}
    for path in map(Path, paths):
        if not (found := list(_under(path))):
            raise InputError(path, "is a folder with no files in it", "check the path")
        for file in found:
            files.setdefault(file.resolve(), file)
    return list(files.values())


def _under(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for entry in sorted(path.iterdir()):
        if not entry.name.startswith(".") and entry.suffix not in _INDEXES:
            yield from _under(entry)


def _read(paths: Sequence[PathArg], samples: Sequence[str], truth: bool) -> list[CnvCall]:
    known = set(samples)
    by_file = {
        file: read_vcf(file, truth, known) if is_vcf(file) else read_table(file, truth)
        for file in call_files(paths)
    }
    nameless = {file: calls[0].caller for file, calls in by_file.items() if any(not c.sample for c in calls)}
    files_of = Counter(nameless.values())
    for file, tool in nameless.items():
        owner = _owner(file, samples, files_of[tool] == 1, truth)
        by_file[file] = [call._replace(sample=call.sample or owner) for call in by_file[file]]
    # ExomeDepth and CODEX name a sample after its file.
    after_files = {f"{name}.bam": name for name in samples if f"{name}.bam" not in known}
    return [
        call._replace(sample=after_files[call.sample]) if call.sample in after_files else call
        for calls in by_file.values()
        for call in calls
    ]


def _owner(file: Path, samples: Sequence[str], alone: bool, truth: bool) -> str:
    # Several files of one tool are several people's, so they cannot all fall to the only sample.
    found = samples_in_name(file, samples) or (list(samples) if len(samples) == 1 and alone else [])
    if len(found) == 1:
        if found[0] != stem(file):
            _log.warning("%s names no sample, and is taken to be %s's", file, found[0])
        return found[0]
    if not found and (truth or not samples):
        return stem(file)
    shown = ", ".join((found or samples)[:3])
    cause = f"fits several samples ({shown})" if found else f"fits none of the samples ({shown}, ...)"
    raise InputError(file, f"has no sample column, and its name {cause}", "name the file after its sample")
