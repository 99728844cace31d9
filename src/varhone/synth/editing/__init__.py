"""Writing variants and errors into reads."""
