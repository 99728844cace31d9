"""Simulated, spiked and mixed reads."""
