"""Other tools' tables of depth, and our own: finding them, recognising them and reading their rows."""
