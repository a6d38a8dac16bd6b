"""Keyed hashes of what the gallery must recognise but may not keep, such as a card's number.

Doors that already have cards may join one site, so there can be several keys. New hashes use the
oldest, on which all doors agree, and a search tries them all.

A "mark" is a hash in the form of a UUID. It can be the subject of a fact, or be listed as
forgotten, without saying whose name or card it stands for.
"""

import hmac
import uuid

from treadid.gallery.database import Database
from treadid.gallery.names import name_key

_DIGEST_BYTES = 16


def secrets_of(db: Database) -> list[str]:
    """Return the keys, oldest first."""
    return [secret for (secret,) in db.rows("SELECT secret FROM card_keys ORDER BY made_at, id")]


def digests(db: Database, text: str) -> list[str]:
    """Return the hash under each key, the oldest key's first."""
    return [digest(secret, text) for secret in secrets_of(db)]


def digest(secret: str, text: str) -> str:
    return hmac.digest(bytes.fromhex(secret), text.encode(), "sha256")[:_DIGEST_BYTES].hex()


def keyed_ids(db: Database, text: str) -> list[str]:
    """As `digests`, in the form of UUIDs."""
    return [str(uuid.UUID(hashed, version=4)) for hashed in digests(db, text)]


def card_mark(card_digest: str) -> str:
    """Return the mark that tells a forgotten member's card from a visitor's."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"card {card_digest}"))


def list_marks(db: Database, purpose: str, name: str | None, member_id: str | None) -> list[str]:
    """Return the marks of a name and of an ID, by which a later list's row is recognised."""
    by_name = keyed_ids(db, f"{purpose} name:{name_key(name)}") if name else []
    return by_name + (keyed_ids(db, f"{purpose} member:{member_id}") if member_id else [])
