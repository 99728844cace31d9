"""Which allele each read supports at a candidate, summed by fragment."""
