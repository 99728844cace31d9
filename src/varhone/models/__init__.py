"""The model file, inference and the bundled weights."""
