"""Somatic calling: scan, sieve, evidence, matrix, network, records."""
