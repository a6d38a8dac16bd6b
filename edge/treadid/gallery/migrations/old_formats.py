"""Turning what releases 0.1 and 0.2 stored into facts.

Those releases kept no time or author with a value, so the ranks are made up here. Each door and the
site are converted separately, and the right value must win when they next sync. From lowest to
highest, the ranks are: an old backup, the ledger beside it, a gallery, its site, and the changes
that the gallery had yet to send to the site.
"""

import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Any

from treadid.gallery import ledger
from treadid.gallery.database import Database
from treadid.gallery.facts import Fact, Rank, strictness_of

# An old backup's rank is lower than both of these: its `routine` is the time at which it was made,
# in seconds.
_LEDGER_RANK = Rank(routine=1 << 40)
GALLERY_RANK = Rank(routine=1 << 41)

_WITHDRAWN = "withdrawn.txt"  # the ledger of release 0.2
_WITHDRAWN_HEADER = "# treadid: withdrawn access, format 1"
# The consent note that release 0.2 wrote for someone who said no on a members' list.
_REFUSED_BY_LIST = "card only: has not agreed to be recognised by their walk"
UNKNOWN_CARD = "card:unknown"  # a card that was removed before its digest was kept

Ranker = Callable[[str, Any], Rank]  # gives a fact's rank from its topic and value


def old_fact(subject: str, topic: str, value: Any, rank: Rank, time: float = 0) -> Fact:
    """Return a fact for an old value.

    Two galleries may give different values the same rank. The tie is broken by strictness and then
    by a checksum of the value, so that both keep the same one.
    """
    checksum = zlib.crc32(json.dumps(value).encode())
    rank = rank._replace(tie_break=(strictness_of(topic, value) or 0) << 32 | checksum)
    return Fact(subject, topic, value, rank, time, "", "upgrade")


def forgetting(subject: str) -> Fact:
    """Return the fact that a UUID was forgotten."""
    return old_fact(subject, "forgotten", True, Rank())


def person_facts(row: Mapping[str, Any], has_passes: bool, rank: Ranker) -> Iterator[Fact]:
    """Convert a row of format 2's `people`. A site's row may lack `ends_at` and `card_only`."""
    values = {
        "name": row["name"],
        "added": row["enrolled_at"],
        "consent_note": row["consent"],
        "barred": not row["allowed_in"],
        "suspended": bool(row["suspended"]),
    }
    if "ends_at" in row:
        values["last_day"] = row["ends_at"] and _last_day(row["ends_at"])
        values["entry"] = "card_only" if row["card_only"] else "walk"
        if row["learning"]:
            values |= {"entry": "learning", "consent": True}
        elif row["card_only"] and row["consent"] == _REFUSED_BY_LIST and not has_passes:
            values["consent"] = False
    for topic, value in values.items():
        yield old_fact(row["id"], topic, value, rank(topic, value), row["enrolled_at"])


def record_facts(kind: str, record_id: str, row: Mapping[str, Any], rank: Ranker) -> Iterator[Fact]:
    """Convert a card, a card key or an account."""
    subject, time = record_id, row.get("added_at", 0)
    if kind == "card":
        subject = row["person_id"]
        values = {f"card:{row['digest']}": {"id": record_id, "added_at": time}}
    elif kind == "card_key":
        values = {"card_key": {"secret": row["secret"], "made_at": row["made_at"]}}
    else:
        account = {"name": row["name"], "added_at": time}
        values = {"account": account, "role": row["role"], "password": row["password_hash"]}
    for topic, value in values.items():
        yield old_fact(subject, topic, value, rank(topic, value), time)


def pass_fact(row: Mapping[str, Any], steps: bytes | None) -> Fact:
    """Convert a pass. `steps` is None for one that was removed."""
    topic, person_id = f"pass:{row['id']}", row["person_id"]
    if steps is None:
        return old_fact(person_id, topic, None, GALLERY_RANK)
    described = {name: row[name] for name in ("origin", "time", "batch")}
    return Fact(person_id, topic, described, Rank(), row["time"], "", "upgrade", steps)


def read_withdrawn(folder: Path) -> list[ledger.Line]:
    """Return what the ledger of release 0.2 in a folder says, as unsigned lines of today's."""
    lines = ledger.read_lines(folder / _WITHDRAWN, _WITHDRAWN_HEADER, _withdrawn_facts)
    return [ledger.Line.signed(fact, None) for facts in lines for fact in facts]


def replace_withdrawn(db: Database) -> None:
    """Write the home folder's ledger, and delete the one that release 0.2 left there.

    The copies beside backups stay, because other doors may share them.
    """
    ledger.write(db, db.path.parent)
    (db.path.parent / _WITHDRAWN).unlink(missing_ok=True)


def _withdrawn_facts(line: str) -> list[Fact]:
    """Convert a line of `withdrawn.txt`: a UUID, then words. Raises ValueError if it is not one."""
    first, *words = line.split()
    subject, facts = ledger.checked_id(first), []
    for word in words:
        if word == "removed":
            facts.append(forgetting(subject))
        elif word in ("barred", "suspended"):
            facts.append(old_fact(subject, word, True, _LEDGER_RANK))
        else:
            last_day = _last_day(float(word.removeprefix("ends=")))
            facts.append(old_fact(subject, "last_day", last_day, _LEDGER_RANK))
    return facts


def _last_day(ends_at: float) -> str:
    """Convert the midnight at which access ended into the last day of access.

    It may be another time zone's midnight, so the date is taken half a day earlier.
    """
    return date.fromtimestamp(ends_at - 12 * 3600).isoformat()
