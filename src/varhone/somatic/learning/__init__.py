"""A library's platform, errors and artefacts, from a fixed sampling of its reads."""
