"""Independent random streams from one study seed."""

import hashlib


def derive_seed(seed: int, *purpose: str | int) -> int:
    """Return a 31-bit seed that depends only on the study's seed and on what it is for."""
    text = repr((seed, *purpose)).encode()
    return int.from_bytes(hashlib.sha256(text).digest()[:4]) >> 1
