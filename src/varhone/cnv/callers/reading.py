"""Reading many files of calls as one list."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from varhone.cnv.callers.tabular import read_table
from varhone.cnv.callers.vcf import is_vcf, read_vcf
from varhone.cnv.calls import NO_CALL, CnvCall
from varhone.cnv.sample_names import match_names, samples_in_name, stem
from varhone.errors import InputError
from varhone.files import PathArg, as_paths
from varhone.tables import require_lines

MOST_CALLS = 3_000_000
_log = logging.getLogger(__name__)
_COMPANIONS = (".tbi", ".csi", ".idx", ".json", ".npz", ".html")
"""Indexes, and what we write beside our own calls."""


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
    for path in map(Path, as_paths(paths)):
        if not (found := list(_under(path))):
            raise InputError(path, "is a folder with no files in it", "check the path")
        for file in found:
            files.setdefault(file.resolve(), file)
    return list(files.values())


def _under(path: Path, within: tuple[Path, ...] = ()) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    if path.resolve() in within:  # a link to a folder above
        return
    for entry in sorted(path.iterdir()):
        if not entry.name.startswith(".") and entry.suffix not in _COMPANIONS:
            yield from _under(entry, (*within, path.resolve()))


def _read(paths: Sequence[PathArg], samples: Sequence[str], truth: bool) -> list[CnvCall]:
    by_file, room = dict[Path, list[CnvCall]](), MOST_CALLS
    for file in call_files(paths):
        require_lines(file, MOST_CALLS, "a file of calls")
        found = read_vcf(file, truth, samples) if is_vcf(file) else read_table(file, truth)
        by_file[file] = list(islice(found, room + 1))
        if (room := room - len(by_file[file])) < 0:
            cause = f"brings the calls to over {MOST_CALLS:,}, the limit"
            raise InputError(file, cause, "give the calls of fewer samples at a time")
    nameless = {file: calls[0].caller for file, calls in by_file.items() if any(not c.sample for c in calls)}
    files_of, named = Counter(nameless.values()), list[CnvCall]()
    for file, calls in by_file.items():
        names = match_names(dict.fromkeys(call.sample for call in calls if call.sample), samples, file)
        if file in nameless:
            names[""] = _owner(file, samples, files_of[nameless[file]] == 1, truth)
        renamed = {name: sample for name, sample in names.items() if name != sample}
        named += (
            call._replace(sample=renamed[call.sample]) if call.sample in renamed else call for call in calls
        )
    return named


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
