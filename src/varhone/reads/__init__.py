"""BAM and CRAM regions as arrays: the only package that knows BGZF or htslib's C interface."""
