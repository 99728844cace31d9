"""Rewriting an indel as the whole change that its reads agree on."""
