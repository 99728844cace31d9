"""From a window of reads to the candidate alleles in it."""
