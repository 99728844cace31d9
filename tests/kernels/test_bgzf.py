import gzip
import random

import numpy as np
import pytest

from tests.kernels.bam_bytes import block
from varhone.reads.bgzf import DAMAGED, FINE, NOT_A_BLOCK, Inflater

FIRST, SECOND = b"first block " * 50, b"second block " * 70


def inflate(packed, room=1 << 20):
    guarded = np.full(room + 64, 0xEE, np.uint8)
    status, used, made = Inflater().inflate(np.frombuffer(bytearray(packed), np.uint8), guarded[:room])
    assert (guarded[room:] == 0xEE).all()
    return status, used, guarded[:made].tobytes()


def test_blocks_of_every_kind_inflate_as_gzip_does():
    noise = random.Random(1).randbytes(60_000)
    blocks = [block(noise, 0), block(b""), block(b"A" * 65_536, 9), block(b"x"), block(noise[:999], 1)]
    packed = b"".join([*blocks, block(FIRST, extra=b"ZZ\3\0abc"), block(b"")])
    assert inflate(packed) == (FINE, len(packed), gzip.decompress(packed))


def test_a_real_file_inflates_as_gzip_does(shared_data):
    packed = (shared_data / "data/somatic/train/strelka_demo/NA12891.bam").read_bytes()
    assert inflate(packed, 1 << 23) == (FINE, len(packed), gzip.decompress(packed))


def test_a_block_that_is_cut_short_or_does_not_fit_is_left_for_later():
    first, second = block(FIRST), block(SECOND, extra=b"ZZ\x09\0" + bytes(9))
    for cut in range(len(second)):
        assert inflate(first + second[:cut]) == (FINE, len(first), FIRST)
    assert inflate(first + second, len(FIRST + SECOND) - 1) == (FINE, len(first), FIRST)


@pytest.mark.parametrize("at", [20, -8, -4, -1], ids=["payload", "crc", "size", "huge size"])
def test_damage_is_found_at_its_block(at):
    first, second = block(FIRST), bytearray(block(SECOND))
    second[at] ^= 1
    assert inflate(first + second) == (DAMAGED, len(first), FIRST)


@pytest.mark.parametrize(
    "garbage",
    [b"not a block at all, just text", gzip.compress(SECOND), block(SECOND).replace(b"BC", b"XY", 1)],
    ids=["text", "plain gzip", "no size field"],
)
def test_garbage_is_not_a_block(garbage):
    assert inflate(block(FIRST) + garbage) == (NOT_A_BLOCK, len(block(FIRST)), FIRST)


def test_no_changed_byte_yields_wrong_data():
    rng, whole = random.Random(2), block(FIRST) + block(SECOND)
    for at in [*range(len(whole))] * 8:
        packed = bytearray(whole)
        packed[at] ^= rng.randrange(1, 256)
        assert inflate(packed, 2000)[2] in (b"", FIRST, FIRST + SECOND)
