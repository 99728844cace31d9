"""Bases as the four-bit codes that BAM uses, which the whole engine shares."""

import numpy as np

SAME_AS_REFERENCE, A, C, G, T, N = 0, 1, 2, 4, 8, 15
_LETTERS = np.frombuffer(b"NACNGNNNTNNNNNNN", np.uint8)
_CODES = bytes({"A": A, "C": C, "G": G, "T": T}.get(chr(byte).upper(), N) for byte in range(256))


def encode(sequence: str) -> np.ndarray:
    """Codes of a sequence in either letter case; anything but A, C, G and T becomes N."""
    return np.frombuffer(bytearray(sequence, "latin-1").translate(_CODES), np.uint8)


def decode(codes: np.ndarray) -> str:
    return _LETTERS[codes].tobytes().decode()
