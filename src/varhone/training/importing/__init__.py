"""Turning other tools' weights into model files. Nothing in a file that is imported is ever run."""
