"""The site key, which every door holds and the server never sees."""

import hmac
import os
import re
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from treadid.errors import SiteError
from treadid.gallery.facts import Fact

_VERSION = b"\x01"
_NONCE_BYTES = 12


class SiteKey:
    """Seals facts on their way to the server, and unseals them on their way back."""

    def __init__(self, hex_digits: str) -> None:
        self.hex_digits = hex_digits
        self._cipher = AESGCM(self._derive("sealing"))
        self.fingerprint = self._derive("fingerprint")  # stored at the site, to detect a wrong key

    @classmethod
    def read(cls, path: Path) -> "SiteKey":
        try:
            text = path.read_text(encoding="utf-8-sig", errors="replace").strip()
        except OSError as error:
            raise SiteError(
                f"cannot read the site key: {path}: {error.strerror}. "
                "Copy here the file that `treadid site create` wrote"
            ) from error
        if not re.fullmatch(r"[0-9a-fA-F]{64}", text):
            raise SiteError(f"{path} is not a site key, which is 64 hex digits. Copy it again")
        return cls(text)

    def seal_fact(self, fact: Fact) -> bytes:
        """Encrypt a fact with AES-256-GCM, bound to its subject and slot.

        The binding keeps the server from passing one person's fact off as another's.
        """
        nonce, label = os.urandom(_NONCE_BYTES), f"fact {fact.subject} {fact.slot.hex()}"
        data = fact.encode() + (fact.steps or b"")
        return _VERSION + nonce + self._cipher.encrypt(nonce, data, label.encode())

    def unseal(self, sealed: bytes, *context: str) -> bytes:
        """Decrypt a fact, or a record of an old site. `context` is what it was bound to."""
        version, nonce = sealed[:1], sealed[1 : 1 + _NONCE_BYTES]
        body = memoryview(sealed)[1 + _NONCE_BYTES :]
        label = " ".join(context)
        if version > _VERSION:
            raise SiteError(
                f"the site's record '{label}' is from a newer treadid. Upgrade this door"
            )
        try:
            return self._cipher.decrypt(nonce, body, label.encode())
        except (InvalidTag, ValueError):
            raise SiteError(
                f"the site's record '{label}' was altered or damaged on the server. "
                "Restore the server, or forget that person at a door that has them"
            ) from None

    def unseal_fact(self, sealed: bytes, subject: str, slot: bytes) -> Fact:
        return Fact.decode(self.unseal(sealed, "fact", subject, slot.hex()))

    def _derive(self, purpose: str) -> bytes:
        return hmac.digest(bytes.fromhex(self.hex_digits), f"treadid {purpose}".encode(), "sha256")
