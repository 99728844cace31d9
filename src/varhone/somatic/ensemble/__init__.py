"""Other callers' files as candidates and as evidence."""
