"""Random choices that are the same for both reads of a fragment, wherever and whenever they are met."""

import random
from typing import Any

import numpy as np

from varhone.compiled import helper

DRAWS = 1 << 52


def salt_of(purpose: str, seed: int) -> int:
    return random.Random(f"{purpose} {seed}").getrandbits(62)


@helper
def scrambled(word: Any) -> Any:
    """Of np.uint64, one or many. Unsigned, since the compiler assumes that signed products never overflow."""
    for _ in range(3):
        word = np.multiply(word ^ (word >> np.uint64(31)), np.uint64(0x2545F4914F6CDD1D))
    return word


@helper
def hashed(value: int) -> int:
    """A hash below DRAWS."""
    return int(np.int64(scrambled(np.uint64(value)) >> np.uint64(12)))


def chance(fragments: np.ndarray, salts: np.ndarray | int) -> np.ndarray:
    """For each fragment's hash, a number in [0, 1)."""
    return (scrambled((fragments ^ salts).view(np.uint64)) >> 12) / DRAWS
