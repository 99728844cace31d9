"""Slow, obvious statements of what the kernels mean, on pysam's reads and plain strings."""
