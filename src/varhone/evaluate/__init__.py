"""Calls against truth."""
