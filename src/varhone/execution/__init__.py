"""Cutting a job into parts and running them."""
