"""Contig names that differ only in style."""

import re


def contig_key(name: str) -> str:
    """The same for `chr1` and `1`, `chrx` and `X`, `chrM` and `MT`. CoNIFER even writes `chrchr1`."""
    bare = re.sub("^(CHR)+", "", name.upper())
    return "MT" if bare == "M" else bare
