"""How each caller lays out its table. docs/cnv-formats.md gives the source of each convention."""

import re
from typing import NamedTuple

from varhone.cnv.callers.fields import KINDS
from varhone.cnv.calls import CnvCall

CNVKIT, FREEC = "CNVkit", "Control-FREEC"
TITLES = {
    "sample": ("sample", "samplename", "sampleid"),
    "contig": ("chrom", "chr", "chromosome", "contig", "seqnames"),
    "start": ("start", "chromstart", "predstart", "begin"),
    "end": ("end", "stop", "chromend", "predend"),
    "region": ("interval", "region", "locus"),
    "kind": ("call", "type", "svtype", "cnvtype", "cnv", "state", "kind"),
    "copies": ("copynumber", "cn", "copies"),
    "ploidy": ("ploidy",),
    "caller": ("caller",),
}
"""The titles that a field may go by, best first, as `plain_title` leaves them."""


class Titled(NamedTuple):
    """A table with a header."""

    tool: str
    marks: set[str]
    """Titles that tell this tool from those after it."""
    one_based: bool
    titles: dict[str, str]
    """Where they differ from TITLES."""


class Untitled(NamedTuple):
    """A table without a header."""

    tool: str
    row: re.Pattern[str]
    """Matches the start of a row whose cells are joined by tabs."""
    one_based: bool
    columns: str


PLAIN = Titled("", set(), False, {})
POLISHED = Titled("", {"callercall"}, False, {"kind": "callercall", "copies": "callercopynumber"})
"""Our own table, as the calls that went in."""
TITLED = (
    Titled("CANOES", {"interval", "midbp", "mlcn"}, False, {"copies": "mlcn"}),
    Titled("XHMM", {"interval", "cnv"}, True, {}),
    Titled("CoNIFER", {"sampleid", "chromosome", "start", "stop", "state"}, True, {}),
    Titled("CODEX", {"stbp", "edbp"}, True, {"start": "stbp", "end": "edbp", "copies": "copyno"}),
    Titled("ExomeDepth", {"nexons", "bf"}, True, {}),
    Titled(FREEC, {"copynumber", "wilcoxonranksumtestpvalue"}, False, {"kind": "status"}),
    Titled(CNVKIT, {"chromosome", "log2", "cn"}, False, {"log2": "log2"}),
    Titled(CNVKIT, {"chromosome", "log2", "probes"}, False, {"log2": "log2"}),
    PLAIN,
)


def _row(*cells: str) -> re.Pattern[str]:
    return re.compile("\t".join(f"({cell})" for cell in cells) + "(\t|$)", re.IGNORECASE)


_ANY, _NUMBER, _REGION, _KIND = r"[^\t]+", r"\d[^\t]*", r"[^\t]+:\d+-\d+", "|".join(KINDS)
_BED = (_ANY, _NUMBER, _NUMBER)
UNTITLED = (
    Untitled(
        "CNVnator", _row("deletion|duplication", _REGION, _NUMBER, _NUMBER), True, "kind region - depth"
    ),
    Untitled("CLAMMS", _row(*_BED, _REGION, _ANY, _KIND), False, "contig start end - sample kind copies"),
    Untitled(FREEC, _row(*_BED, _NUMBER, _KIND), False, "contig start end copies kind"),
    Untitled("", _row(*_BED, _KIND, _ANY, r"[a-z][^\t]*"), False, "contig start end kind sample caller"),
    Untitled("", _row(*_BED, _KIND, _ANY), False, "contig start end kind sample"),
    Untitled("", _row(*_BED, _KIND), False, "contig start end kind"),
)
_ONE_BASED_TOOLS = {layout.tool for layout in TITLED + UNTITLED if layout.one_based}


def written_start(call: CnvCall) -> int:
    """The start as the caller's own table has it."""
    return call.start + (call.caller in _ONE_BASED_TOOLS)
