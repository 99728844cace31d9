"""Simulated long-read sequencers."""
