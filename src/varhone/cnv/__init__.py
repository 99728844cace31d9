"""Polishing exome CNV calls: calls and depth in, evidence, verdicts out."""
