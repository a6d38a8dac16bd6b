"""Turning what releases 0.1 and 0.2 stored into facts. They kept no time or author with a state.

Each door and the site are converted apart, so the ranks given here must let the right word win
when they meet. Lowest first: an old backup, the ledger beside it, a gallery, its site, and what the
gallery had yet to send to the site.
"""

import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from typing import Any

from treadid.gallery.facts import Fact, Rank, strictness_of

# An old backup has the time of its writing here, in seconds, which is less than either.
LEDGER_RANK = Rank(routine=1 << 40)
GALLERY_RANK = Rank(routine=1 << 41)

ONE_BATCH_S = 2  # a site did not carry batches, but the passes of one were stamped together
REFUSED_BY_LIST = "card only: has not agreed to be recognised by their walk"
UNKNOWN_CARD = "card:unknown"  # a card that was removed before its digest was kept

Ranker = Callable[[str, Any], Rank]  # by a fact's topic and value


def old_fact(subject: str, topic: str, value: Any, rank: Rank, time: float = 0) -> Fact:
    """Two galleries may give different values one rank. The stricter must then win at both."""
    chance = zlib.crc32(json.dumps(value).encode())
    rank = rank._replace(tie_break=(strictness_of(topic, value) or 0) << 32 | chance)
    return Fact(subject, topic, value, rank, time, "", "upgrade")


def forgetting(subject: str) -> Fact:
    return old_fact(subject, "forgotten", True, Rank())


def person_facts(row: Mapping[str, Any], has_passes: bool, rank: Ranker) -> Iterator[Fact]:
    """`row` has the columns of format 2's `people`. A site may lack those of the membership."""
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
        elif row["card_only"] and row["consent"] == REFUSED_BY_LIST and not has_passes:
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
    """`steps` is None for a pass that was removed."""
    topic, person_id = f"pass:{row['id']}", row["person_id"]
    if steps is None:
        return old_fact(person_id, topic, None, GALLERY_RANK)
    described = {name: row[name] for name in ("origin", "time", "batch")}
    return Fact(person_id, topic, described, Rank(), row["time"], "", "upgrade", steps)


def withdrawn_facts(subject: str, marks: list[str]) -> list[Fact]:
    """Convert a line of `withdrawn.txt`. Raises ValueError for a mark that it never held."""
    facts = []
    for mark in marks:
        if mark == "removed":
            facts.append(forgetting(subject))
        elif mark in ("barred", "suspended"):
            facts.append(old_fact(subject, mark, True, LEDGER_RANK))
        else:
            last_day = _last_day(float(mark.removeprefix("ends=")))
            facts.append(old_fact(subject, "last_day", last_day, LEDGER_RANK))
    return facts


def _last_day(ends_at: float) -> str:
    """It was a midnight, perhaps of another time zone, so half a day earlier is the last day."""
    return date.fromtimestamp(ends_at - 12 * 3600).isoformat()
