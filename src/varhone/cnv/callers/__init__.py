"""CNV calls and truth sets from any caller's files, recognised by their content."""

from varhone.cnv.callers.reading import read_calls, read_truth

__all__ = ["read_calls", "read_truth"]
