"""Running a network that NeuSomatic trained."""
