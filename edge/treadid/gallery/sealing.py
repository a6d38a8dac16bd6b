"""Encryption inside the gallery, so that losing a small key erases much data: see erasure.py."""

import os

from treadid.gallery.failures import Unreadable

NONCE_BYTES = 12


def new_key() -> bytes:
    return os.urandom(32)


def seal(key: bytes, data: bytes) -> bytes:
    """Encrypt with AES-256-GCM."""
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    nonce = os.urandom(NONCE_BYTES)
    return nonce + AESGCM(key).encrypt(nonce, data, None)


def unseal(key: bytes, sealed: bytes) -> bytes:
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    view = memoryview(sealed)
    try:
        return AESGCM(key).decrypt(view[:NONCE_BYTES], view[NONCE_BYTES:], None)
    except InvalidTag:
        raise Unreadable(
            "the gallery is damaged. Run: treadid restore --start-afresh BACKUP"
        ) from None
