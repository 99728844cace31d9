"""Simulated, spiked and mixed reads, and cohorts with planted CNVs."""
