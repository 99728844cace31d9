"""The file of finished parts: a version line, then frames of zlib-packed JSON, each after its length.

The first frame says what the parts were made from. Frames are only appended, so a kill tears only the last.
"""

import json
import os
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from varhone.archives import refuse_newer
from varhone.errors import InputError
from varhone.execution.identity import Identity, digest
from varhone.files import PathArg, input_file, staged

FORMAT_VERSION = 2
_FIRST_LINE = re.compile(rb"varhone parts (\d+)\n")
_LENGTH_BYTES = 4
_LARGEST_FRAME = 1 << 29


class Track(NamedTuple):
    """Numbers along a stretch of one contig."""

    name: str
    contig: str
    values: list[int]


class Outcome(NamedTuple):
    """Of one part."""

    records: list[str]
    counts: dict[str, int]
    tracks: list[Track]


def joined(outcomes: Iterable[Outcome]) -> Outcome:
    records, counts, tracks = list[str](), Counter[str](), list[Track]()
    for outcome in outcomes:
        records += outcome.records
        counts.update(outcome.counts)
        tracks += outcome.tracks
    return Outcome(records, dict(counts), tracks)


class PartsFile:
    def __init__(self, path: Path, file: BinaryIO) -> None:
        """Finds the whole frames in `file`, which the caller closes."""
        self._path, self._file = path, file
        self.identity: Identity = {}
        self.offsets: dict[int, int] = {}
        """By the parts' numbers."""
        self._end = file.seek(0)
        if first_line := _FIRST_LINE.fullmatch(file.readline(64)):
            refuse_newer(path, int(first_line[1]), FORMAT_VERSION)
            self.identity, self._end = self._next_frame() or {}, file.tell()
        self._stamp = digest(self.identity)
        while self.identity and (frame := self._next_frame()) and frame.get("of") == self._stamp:
            self.offsets[frame["part"]], self._end = self._end, file.tell()

    def continue_as(self, identity: Identity) -> None:
        """Get ready to append. Parts of another identity are dropped."""
        if identity == self.identity:
            self._file.truncate(self._end)
            return
        self.identity, self._stamp, self.offsets = identity, digest(identity), {}
        self._file.truncate(0)
        self._append(f"varhone parts {FORMAT_VERSION}\n".encode() + _framed(identity))

    def add(self, number: int, outcome: Outcome) -> None:
        self.offsets[number] = self._append(_framed({"of": self._stamp, "part": number, **outcome._asdict()}))

    def read(self, number: int, identity: Identity) -> Outcome:
        self._file.seek(self.offsets.get(number, 0))
        frame = self._next_frame()
        if not frame or (frame.get("of"), frame.get("part")) != (digest(identity), number):
            raise InputError(self._path, "changed while it was in use", "run the command again, alone")
        return Outcome(frame["records"], frame["counts"], [Track(*track) for track in frame["tracks"]])

    def _append(self, content: bytes) -> int:
        offset = self._file.seek(0, os.SEEK_END)
        self._file.write(content)
        self._file.flush()
        return offset

    def _next_frame(self) -> Any:
        length = int.from_bytes(self._file.read(_LENGTH_BYTES), "little")
        packed = self._file.read(min(length, os.fstat(self._file.fileno()).st_size))
        try:
            unpacker = zlib.decompressobj()
            frame = json.loads(unpacker.decompress(packed, _LARGEST_FRAME))
        except (zlib.error, ValueError, RecursionError):
            return None
        return frame if unpacker.eof and isinstance(frame, dict) else None


@contextmanager
def open_parts(path: PathArg) -> Iterator[PartsFile]:
    with input_file(path).open("rb") as file:
        yield PartsFile(Path(path), file)


def save_part(output: Path, identity: Identity, number: int, outcome: Outcome) -> None:
    with staged(output) as draft, draft.open("a+b") as file:
        parts = PartsFile(output, file)
        parts.continue_as(identity)
        parts.add(number, outcome)


def _framed(value: Any) -> bytes:
    packed = zlib.compress(json.dumps(value).encode(), 1)
    return len(packed).to_bytes(_LENGTH_BYTES, "little") + packed
