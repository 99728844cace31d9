"""Reads in batches of record bytes: taken from samples, and written as a sorted BAM."""
