"""The windows' callable intervals, written as one BED."""

from collections.abc import Iterable
from typing import TextIO

from varhone.execution.parts import Track
from varhone.somatic.checks.observer import CALLABLE


class CallableBed:
    """Holds back the latest interval, which the next window may continue."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._contig, self._held = file, "", list[int]()

    def add(self, tracks: Iterable[Track]) -> None:
        for _, contig, edges in (track for track in tracks if track.name == CALLABLE and track.values):
            if (contig, edges[:1]) == (self._contig, self._held[1:]):
                edges = [self._held[0], *edges[1:]]
            else:
                self.finish()
            self._contig, self._held = contig, edges[-2:]
            self._write(edges[:-2])

    def finish(self) -> None:
        self._write(self._held)

    def _write(self, edges: list[int]) -> None:
        line = self._contig.replace("%", "%%") + "\t%d\t%d\n"
        self._file.write(line * (len(edges) // 2) % tuple(edges))
