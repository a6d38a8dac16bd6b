"""A fact is the last word on one topic about one subject: who said it, when, and its rank.

Operators, members' lists, other doors and backups all speak in facts. Of two facts on the same
topic the one of higher rank stands, whatever order they arrive in. That is the whole merge.

Keeping facts in the `facts` table, each sealed with the key of the person whom it is about.
"""

import hashlib
import json
import secrets
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Literal, NamedTuple, Self

from treadid.gallery.database import Database, seal, unseal

Via = Literal["console", "api", "command", "python", "list", "door", "upgrade"]

# The topics about a person. One with a colon is followed by a card's digest or a pass's id.
PERSON_TOPICS = (
    "name",
    "added",  # when
    "member_id",  # the site's own, or None
    "barred",
    "suspended",
    "last_day",  # an ISO date, or None
    "entry",  # one of ENTRIES
    "grace_until",  # the time until which their card is enough, or None
    "consent",  # whether they agree to be recognised by their walk
    "consent_note",
    "card:",  # its id and when it was added; None once removed
    "card_label:",
    "card_used:",  # when
    "pass:",  # its origin, time, batch and what taught it; None once removed
)
OTHER_TOPICS = (
    "forgotten",  # of any UUID
    "merged",  # of a person's second entry: see duplicates.py
    "alias",  # of the keyed hash of a former name or ID: whose it was
    "account",  # an operator's name and when they were added
    "role",
    "password",
    "card_key",
    "revoked",  # of a door, by its login at the site
    "lost",  # of a person whom an operator restricted, and whom a restore could not bring back
    "takes_lists",  # of the gallery as a whole
)
# Each from the loosest to the strictest.
ENTRIES = ("card_only", "learning", "walk")
ROLES = ("administrator", "viewer")

_RANK = struct.Struct(">4Q")


class Rank(NamedTuple):
    """The order of the facts on one topic. Each new fact outranks the one that its author knew.

    The fields settle what happens when two doors decide without having heard of each other. A
    restriction beats a lifted one, and an operator beats a list, whatever the doors' clocks say.
    """

    restricted_us: int = 0  # the time of the last decision that was not a loosening
    loosenings: int = 0  # by operators, since then
    routine: int = 0  # changes by lists and by the door itself, since then
    tie_break: int = 0  # the time, and then chance

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return cls(*_RANK.unpack(packed))

    def pack(self) -> bytes:
        """Return bytes that sort as ranks do, in SQLite and PostgreSQL too."""
        return _RANK.pack(*self)

    def after_restriction(self, time: float) -> "Rank":
        return Rank(max(int(time * 1e6), self.restricted_us + 1), 0, 0, _tie_break(time))

    def after_loosening(self, time: float) -> "Rank":
        return Rank(self.restricted_us, self.loosenings + 1, 0, _tie_break(time))

    def after_routine(self, time: float) -> "Rank":
        return self._replace(routine=self.routine + 1, tie_break=_tie_break(time))


@dataclass(frozen=True)
class Fact:
    subject: str
    topic: str
    value: Any  # fit for JSON
    rank: Rank
    time: float
    author: str
    via: Via
    steps: bytes | None = field(default=None, repr=False)  # of a pass that is added

    @classmethod
    def decode(cls, data: bytes) -> Self:
        line, _, steps = data.partition(b"\n")
        subject, topic, value, rank, time, author, via = json.loads(line)
        return cls(subject, topic, value, Rank(*rank), time, author, via, steps or None)

    def encode(self) -> bytes:
        """Return one line of JSON. A pass's steps may be put after it."""
        fields = self.subject, self.topic, self.value, self.rank, self.time, self.author, self.via
        return json.dumps(fields, separators=(",", ":")).encode() + b"\n"

    @property
    def kind(self) -> str:
        return kind_of(self.topic)

    @property
    def item(self) -> str:
        """The card's digest or the pass's id."""
        return self.topic.partition(":")[2]

    @property
    def slot(self) -> bytes:
        return slot_of(self.subject, self.topic)

    @property
    def by_operator(self) -> bool:
        """Whether a list must leave it alone. Who decided before an upgrade is not known."""
        never_set = self.via == "upgrade" and self.topic == "last_day" and self.value is None
        return self.via not in ("list", "door") and not never_set


def kind_of(topic: str) -> str:
    """Return a topic as PERSON_TOPICS or OTHER_TOPICS has it."""
    kind, colon, _ = topic.partition(":")
    return kind + colon


def slot_of(subject: str, topic: str) -> bytes:
    """Return what all the facts on one topic about one subject share."""
    return hashlib.sha256(f"{subject} {topic}".encode()).digest()[:16]


def loosens(topic: str, value: Any, earlier: Fact | None) -> bool:
    """Say whether a value gives more rights than the earlier fact did, or as many as there are."""
    if (strictness := strictness_of(topic, value)) is None:
        return False
    earlier_strictness = strictness_of(topic, earlier.value) if earlier else 0
    return strictness == 0 or strictness < (earlier_strictness or 0)


def strictness_of(topic: str, value: Any) -> int | None:
    """Return 0 for a topic's loosest value, and None if the topic gives no rights."""
    match kind_of(topic):
        case "barred" | "suspended":
            return int(bool(value))
        case "consent" | "grace_until" | "card:" | "pass:":
            return int(not value)
        case "last_day":
            return 0 if value is None else 1 + (date.max - date.fromisoformat(value)).days
        case "entry":
            return ENTRIES.index(value)
        case "role":
            return ROLES.index(value)
    return None


def _tie_break(time: float) -> int:
    return int(time * 1000) << 16 | secrets.randbits(16)


class Owner(NamedTuple):
    """The person whom some facts are about."""

    number: int
    key: bytes

    def hide(self, slot: bytes) -> bytes:
        """A slot follows from a UUID, which would tie a forgotten person to their number."""
        return hashlib.blake2s(slot, key=self.key, digest_size=12).digest()


NOBODY = Owner(0, bytes(32))


class Stored(NamedTuple):
    number: int
    fact: Fact  # without its steps
    steps_blob: int | None


class FactTable:
    def __init__(self, db: Database) -> None:
        self._db = db

    def owner(self, person_id: str) -> Owner | None:
        rows = self._db.rows("SELECT number, key FROM people WHERE id = ?", person_id)
        return Owner(*rows[0]) if rows else None

    def current(self, subject: str, topic: str) -> Fact | None:
        """Return the fact that stands on a topic, if there is one."""
        owner = NOBODY if kind_of(topic) in OTHER_TOPICS else self.owner(subject)
        stored = owner and self.in_slot(owner, slot_of(subject, topic))
        return stored.fact if stored else None

    def in_slot(self, owner: Owner, slot: bytes) -> Stored | None:
        found = self._select(owner, "slot = ?", owner.hide(slot))
        return found[0] if found else None

    def of(self, owner: Owner) -> list[Stored]:
        return self._select(owner, "1")

    def about(self, person_id: str) -> list[Stored]:
        return self._across_people("people.id = ?", person_id)

    def passes_of(self, person_id: str) -> list[Stored]:
        """Return a person's passes without their steps, oldest first."""
        passes = self._across_people("people.id = ? AND steps_blob IS NOT NULL", person_id)
        return sorted(passes, key=lambda stored: _age(stored.fact))

    def passes_with_steps(self, person_id: str) -> list[Fact]:
        """As `passes_of`, with the steps, which one statement reads so that none can go missing."""
        rows = self._db.rows(
            """SELECT people.key, content, blob_keys.key, sealed FROM people
               JOIN facts ON person = people.number
               JOIN blobs ON blobs.number = steps_blob
               JOIN blob_keys ON blob_keys.number = steps_blob WHERE people.id = ?""",
            person_id,
        )
        return sorted((Fact.decode(unseal(*row[:2]) + unseal(*row[2:])) for row in rows), key=_age)

    def people_with_news_for(self, other: "FactTable") -> set[str]:
        """Return those who may have a fact that another gallery lacks, without unsealing any."""
        stored = "SELECT people.id, slot, rank FROM facts JOIN people ON people.number = person"
        theirs = set(map(hash, other._db.stream(stored)))
        return {row[0] for row in self._db.stream(stored) if hash(row) not in theirs}

    def stands(self, stored: Stored) -> bool:
        """Say whether a fact that was read in an earlier transaction is still there."""
        return self._db.value("SELECT 1 FROM facts WHERE number = ?", stored.number) is not None

    def with_steps(self, stored: Stored) -> Fact:
        if stored.steps_blob is None:
            return stored.fact
        return replace(stored.fact, steps=self._db.blob(stored.steps_blob))

    def put(self, owner: Owner, fact: Fact, in_ledger: bool, unsent: bool) -> None:
        """Write a fact into an empty slot."""
        self._db.run(
            "INSERT INTO facts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            *(owner.number, owner.hide(fact.slot), fact.rank.pack()),
            seal(owner.key, fact.encode()),
            fact.steps and self._db.put_blob(fact.steps),
            *(in_ledger, unsent),
        )

    def delete(self, stored: Stored) -> None:
        self._db.delete_with_blobs("facts", "steps_blob", "number = ?", stored.number)

    def for_ledger(self) -> list[Fact]:
        return [stored.fact for stored in self._across_people("in_ledger")]

    def unsent_decisions(self, people: int) -> list[Stored]:
        """Return all but the passes of some people. Forgettings, being nobody's, come first."""
        unsent = "unsent AND steps_blob IS NULL"
        some = f"SELECT DISTINCT person FROM facts WHERE {unsent} ORDER BY person LIMIT {people}"
        return self._across_people(f"{unsent} AND person IN ({some})")

    def unsent_passes(self, count: int) -> list[Stored]:
        return self._across_people(
            f"unsent AND steps_blob IS NOT NULL ORDER BY facts.number LIMIT {count}"
        )

    def count_unsent(self) -> int:
        count = "SELECT count(*) FROM facts WHERE unsent AND steps_blob"
        return self._db.value(f"SELECT ({count} IS NULL) + ({count} IS NOT NULL)")

    def mark_sent(self, numbers: Iterable[int]) -> None:
        self._db.run_many("UPDATE facts SET unsent = 0 WHERE number = ?", zip(numbers))

    def mark_all_unsent(self) -> None:
        self._db.run("UPDATE facts SET unsent = 1 WHERE NOT unsent")

    def _select(self, owner: Owner, where: str, *values: object) -> list[Stored]:
        rows = self._db.rows(
            f"SELECT number, content, steps_blob FROM facts WHERE person = ? AND {where}",
            owner.number,
            *values,
        )
        return [_stored(owner.key, *row) for row in rows]

    def _across_people(self, where: str, *values: object) -> list[Stored]:
        rows = self._db.rows(
            f"""SELECT key, facts.number, content, steps_blob FROM facts
                LEFT JOIN people ON people.number = person WHERE {where}""",
            *values,
        )
        return [_stored(key or NOBODY.key, *rest) for key, *rest in rows]


def _stored(key: bytes, number: int, content: bytes, steps_blob: int | None) -> Stored:
    return Stored(number, Fact.decode(unseal(key, content)), steps_blob)


def _age(added: Fact) -> tuple[float, str]:
    return added.value["time"], added.topic
