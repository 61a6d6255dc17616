"""Stable hashes, for seeds and keys."""

import json
from hashlib import sha256


def fingerprint(*parts: object) -> str:
    """A hash of JSON values that is the same in every process."""
    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def derive_seed(*parts: object) -> int:
    """A seed of 31 bits, which every server accepts."""
    return int(fingerprint(*parts)[:8], 16) >> 1
