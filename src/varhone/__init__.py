"""Neural variant calling at the speed of reading the files."""

__version__ = "0.1.0"
