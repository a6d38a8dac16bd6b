"""A copy of the operators' decisions outside the gallery, so that no restore undoes them.

Two text files lie in the home folder and beside the backups, and are brought up to date at once.
They hold UUIDs and keyed hashes, and no name. Several galleries may share a folder: each merges its
facts with what it finds there, as doors do.
"""

import hmac
import logging
import re
import struct
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple, TypeVar

from treadid.errors import GalleryError
from treadid.files import locked, write_private
from treadid.gallery.card_keys import digest, secrets_of
from treadid.gallery.database import Database
from treadid.gallery.facts import Fact, FactTable, loosens
from treadid.gallery.old_formats import withdrawn_facts

FORGOTTEN = "forgotten.txt"
DECISIONS = "decisions.txt"
WITHDRAWN = "withdrawn.txt"  # written by release 0.2, and only read now
HEADERS = {
    FORGOTTEN: "# treadid: forgotten people, format 1",
    DECISIONS: "# treadid: decisions, format 1",
    WITHDRAWN: "# treadid: withdrawn access, format 1",
}
KINDS = (
    *("barred", "suspended", "last_day", "entry", "grace_until", "consent", "card:", "pass:"),
    *("role", "revoked", "merged"),
)
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)

Parsed = TypeVar("Parsed")

logger = logging.getLogger(__name__)


class Line(NamedTuple):
    """A fact without its author. The signature is made with a card key, which backups hold."""

    fact: Fact
    signature: str

    @classmethod
    def signed(cls, fact: Fact, secret: str | None) -> "Line":
        fact = Fact(fact.subject, fact.topic, fact.value, fact.rank, fact.time, "", fact.via)
        return cls(fact, digest(secret, fact.encode().decode()) if secret else "-")

    @classmethod
    def parse(cls, text: str) -> "Line":
        signature, _, encoded = text.partition(" ")
        fact = Fact.decode(encoded.encode())
        if fact.kind not in KINDS or not signature.isascii():
            raise ValueError(text)
        fact.rank.pack(), loosens(fact.topic, fact.value, None)  # these refuse a wrong value
        return cls(fact, signature)

    def __str__(self) -> str:
        return f"{self.signature} {self.fact.encode().decode().rstrip()}"

    def is_signed_by(self, secrets: Iterable[str]) -> bool:
        signatures = (Line.signed(self.fact, secret).signature for secret in secrets)
        return any(hmac.compare_digest(self.signature, signature) for signature in signatures)


def belongs(fact: Fact, earlier: Fact | None, is_new_person: bool) -> bool:
    """Say whether some backup could hold an earlier word than this, and do harm with it."""
    if fact.kind not in KINDS or fact.via == "door":
        return False
    if fact.item:  # a card or a pass that is merely missing from a backup lets nobody in
        return fact.value is None or (earlier is not None and fact.kind == "card:")
    if not is_new_person:
        return True
    # The backups that are made from now on hold a new person's facts. Those of an earlier release
    # do not, nor does one from before a door first heard of them.
    is_restriction = fact.value is False if fact.topic == "consent" else bool(fact.value)
    return fact.by_operator and is_restriction and fact.value != "walk"


def read_forgotten(folder: Path) -> set[str]:
    return set(_read(folder / FORGOTTEN, _checked_id))


def read_decisions(folder: Path) -> list[Line]:
    old = _read(folder / WITHDRAWN, lambda text: withdrawn_facts(*_subject_and_marks(text)))
    unsigned = [Line.signed(fact, None) for facts in old for fact in facts]
    return unsigned + _read(folder / DECISIONS, Line.parse)


def note_backup(db: Database, path: Path) -> None:
    path = path.absolute()
    if (row := (str(path.parent), path.name)) not in db.rows("SELECT * FROM backups"):
        db.run("INSERT OR REPLACE INTO backups VALUES (?, ?)", *row)


def publish_after_commit(db: Database) -> None:
    db.after_commit(_publish_or_warn)


def publish(db: Database) -> None:
    """Write to the home folder, and to each folder whose last backup is still in reach."""
    backups = db.rows("SELECT folder, newest FROM backups")
    in_reach = (Path(folder) for folder, newest in backups if Path(folder, newest).exists())
    write(db, db.path.parent, *in_reach)


def write(db: Database, *folders: Path) -> None:
    with db.reading():
        forgotten = {subject for (subject,) in db.rows("SELECT id FROM forgotten")}
        secret = next(iter(secrets_of(db)), None)
        ours = [Line.signed(fact, secret) for fact in FactTable(db).for_ledger()]
    failures = []
    for folder in folders:
        try:
            _write_folder(folder, forgotten, ours, is_home=folder == db.path.parent)
        except (GalleryError, OSError) as error:
            failures.append(error)  # the other folders must still get their copy
    if failures:
        raise failures[0]


def _write_folder(folder: Path, forgotten: set[str], ours: list[Line], is_home: bool) -> None:
    """At home a damaged file is written afresh, since it holds only what the gallery does."""

    def found(name: str, parse: Callable[[str], Parsed]) -> list[Parsed]:
        try:
            return _read(folder / name, parse)
        except GalleryError:
            if is_home:
                return []
            raise

    with locked(folder):
        gone = forgotten.union(found(FORGOTTEN, _checked_id))
        _replace(folder / FORGOTTEN, gone)
        lines = sorted([*found(DECISIONS, Line.parse), *ours], key=lambda line: line.fact.rank)
        standing = {(line.fact.subject, line.fact.topic): line for line in lines}
        kept = (
            str(line)
            for (subject, topic), line in standing.items()
            if subject not in gone or topic == "merged"
        )
        _replace(folder / DECISIONS, kept)


def retire_withdrawn(db: Database) -> None:
    """Replace the home folder's file of release 0.2. Beside backups it may serve other doors."""
    write(db, db.path.parent)
    (db.path.parent / WITHDRAWN).unlink(missing_ok=True)


def _publish_or_warn(db: Database) -> None:
    """The change itself has been made, and the service will try again."""
    try:
        publish(db)
    except (GalleryError, OSError) as error:
        logger.warning("A restore could undo this change, as it has no copy yet: %s", error)


def _read(path: Path, parse: Callable[[str], Parsed]) -> list[Parsed]:
    if not path.exists():
        return []
    header, _, body = path.read_text(encoding="utf-8-sig", errors="replace").partition("\n")
    try:
        if header.strip() != HEADERS[path.name]:
            raise ValueError(header)
        return [parse(line) for line in map(str.strip, body.splitlines()) if line]
    except (ValueError, TypeError, AttributeError, OverflowError, struct.error):
        raise GalleryError(
            f"{path} is damaged, or comes from a newer treadid. Mend it, or delete it and accept "
            "that a restore may bring back forgotten people, or let in some who were barred"
        ) from None


def _subject_and_marks(text: str) -> tuple[str, list[str]]:
    subject, *marks = text.split()
    return _checked_id(subject), marks


def _checked_id(text: str) -> str:
    if not UUID.fullmatch(text):
        raise ValueError(text)
    return text.lower()


def _replace(path: Path, lines: Iterable[str]) -> None:
    lines = sorted(lines)
    content = "\n".join([HEADERS[path.name], *lines, ""]).encode()
    if content != path.read_bytes() if path.exists() else lines:
        write_private(path, content)
