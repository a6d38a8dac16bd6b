"""Facts, their ranks, and the table that keeps them.

A fact gives the value of one topic for one subject, such as "Ann is barred", with its author, its
time and a rank. Operators, members' lists, other doors and backups all change the gallery by way of
facts. Each subject and topic has one "slot", and of two facts for the same slot the one of higher
rank stands. So the order in which facts arrive does not matter.
"""

import hashlib
import json
import secrets
import struct
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Literal, NamedTuple, Self

from treadid.gallery.database import Database, seal, unseal

Via = Literal["console", "api", "command", "python", "list", "door", "upgrade"]

# The topics about a person, each with its value. A colon is followed by a card's digest or a pass's
# id.
PERSON_TOPICS = (
    "name",
    "added",  # the time at which they were added
    "member_id",  # the ID by which their organisation knows them, or None
    "barred",
    "suspended",
    "last_day",  # an ISO date, or None
    "entry",  # how they get in: a `people.EntryMode`
    "grace_until",  # the time until which their card is enough, or None
    "consent",  # whether they agree to be recognised by their walk
    "consent_note",
    "card:",  # its id and when it was added; None once removed
    "card_label:",
    "card_used:",  # the time at which it was last shown
    "pass:",  # the pass's `PassFields`; None once removed
)
# The topics that are stored outside any person's data. "Of" says what the subject is.
OTHER_TOPICS = (
    "forgotten",  # of any UUID
    "merged",  # of a person's duplicate entry: the entry that it goes into
    "alias",  # of the mark of a former name or ID: the UUID of the person who had it
    "account",  # an operator's name and when they were added
    "role",
    "password",
    "card_key",
    "revoked",  # of a door, by its login at the site
    "lost",  # of a person whom an operator changed, and whom a restore could not bring back
    "takes_lists",  # of the gallery as a whole: a members' list has been imported
)
# Both are in order, from the most rights to the fewest.
_ENTRIES = ("card_only", "learning", "walk")
_ROLES = ("administrator", "viewer")

_RANK = struct.Struct(">4Q")


class Rank(NamedTuple):
    """The order of the facts in one slot. A new fact outranks the one that its door already had.

    Ranks compare field by field, which settles what happens when two doors change a slot while out
    of contact. Restricting someone beats lifting an earlier restriction, and an operator beats a
    list, whatever the doors' clocks say.
    """

    restricted_us: int = 0  # when an operator last made a change that gave no more rights
    loosenings: int = 0  # changes by operators since then that gave more rights
    routine: int = 0  # changes by lists and by the door itself since an operator's last
    tie_break: int = 0  # the time in milliseconds, followed by random bits

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return cls(*_RANK.unpack(packed))

    def pack(self) -> bytes:
        """Return bytes that sort in the same order as ranks, in SQLite and PostgreSQL too."""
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
    value: Any  # anything that JSON can hold
    rank: Rank
    time: float
    author: str
    via: Via
    steps: bytes | None = field(default=None, repr=False)  # only in a fact that adds a pass

    @classmethod
    def decode(cls, data: bytes) -> Self:
        """Read what `encode` gave, and any steps that follow it."""
        line, _, steps = data.partition(b"\n")
        subject, topic, value, rank, time, author, via = json.loads(line)
        return cls(subject, topic, value, Rank(*rank), time, author, via, steps or None)

    def encode(self) -> bytes:
        """Return one line of JSON. A pass's steps may be put after it."""
        fields = self.subject, self.topic, self.value, self.rank, self.time, self.author, self.via
        return json.dumps(fields, separators=(",", ":")).encode() + b"\n"

    @property
    def kind(self) -> str:
        return _kind_of(self.topic)

    @property
    def item(self) -> str:
        """The card's digest or the pass's id."""
        return self.topic.partition(":")[2]

    @property
    def slot(self) -> bytes:
        return slot_of(self.subject, self.topic)

    @property
    def by_operator(self) -> bool:
        """Whether an operator set this, so that a list may not change it.

        A fact from before an upgrade has no known author. It counts as an operator's, unless it
        only says that there is no last day.
        """
        never_set = self.via == "upgrade" and self.topic == "last_day" and self.value is None
        return self.via not in ("list", "door") and not never_set


def _kind_of(topic: str) -> str:
    """Return a topic without the digest or the id that may follow its colon."""
    kind, colon, _ = topic.partition(":")
    return kind + colon


def slot_of(subject: str, topic: str) -> bytes:
    """Return the identifier that all facts on one topic about one subject share."""
    return hashlib.sha256(f"{subject} {topic}".encode()).digest()[:16]


def loosens(topic: str, value: Any, earlier: Fact | None) -> bool:
    """Say whether a value gives more rights than the earlier fact, or is the topic's loosest."""
    if (strictness := strictness_of(topic, value)) is None:
        return False
    earlier_strictness = strictness_of(topic, earlier.value) if earlier else 0
    return strictness == 0 or strictness < (earlier_strictness or 0)


def strictness_of(topic: str, value: Any) -> int | None:
    """Return how strict a value is, from 0 for the loosest. None if the topic gives no rights."""
    match _kind_of(topic):
        case "barred" | "suspended":
            return int(bool(value))
        case "consent" | "grace_until" | "card:" | "pass:":
            return int(not value)
        case "last_day":
            return 0 if value is None else 1 + (date.max - date.fromisoformat(value)).days
        case "entry":
            return _ENTRIES.index(value)
        case "role":
            return _ROLES.index(value)
    return None


class Owner(NamedTuple):
    """A person's number, and the key that seals their facts."""

    number: int
    key: bytes

    def hide(self, slot: bytes) -> bytes:
        """Hash a slot with this person's key, for storing.

        Anyone can work out a plain slot from a UUID. A stale copy of one in the file would tie a
        forgotten person's UUID to their number.
        """
        return hashlib.blake2s(slot, key=self.key, digest_size=12).digest()


NOBODY = Owner(0, bytes(32))  # owns the facts on OTHER_TOPICS


class StoredFact(NamedTuple):
    """A row of the `facts` table."""

    number: int
    fact: Fact  # without its steps
    steps_blob: int | None


class FactTable:
    """Reads and writes the `facts` table. `merge.Facts` adds the rules for what may be written."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def owner(self, person_id: str) -> Owner | None:
        rows = self._db.rows("SELECT number, key FROM people WHERE id = ?", person_id)
        return Owner(*rows[0]) if rows else None

    def current(self, subject: str, topic: str) -> Fact | None:
        """Return the fact that stands on a topic, if there is one."""
        owner = NOBODY if _kind_of(topic) in OTHER_TOPICS else self.owner(subject)
        stored = owner and self.in_slot(owner, slot_of(subject, topic))
        return stored.fact if stored else None

    def select(self, where: str, *values: object) -> list[StoredFact]:
        """Return the facts, of anyone, that meet a condition on `facts` and `people`."""
        rows = self._db.rows(
            f"""SELECT key, facts.number, content, steps_blob FROM facts
                LEFT JOIN people ON people.number = person WHERE {where}""",
            *values,
        )
        return [_unsealed(key or NOBODY.key, *rest) for key, *rest in rows]

    def in_slot(self, owner: Owner, slot: bytes) -> StoredFact | None:
        found = "SELECT number, content, steps_blob FROM facts WHERE person = ? AND slot = ?"
        rows = self._db.rows(found, owner.number, owner.hide(slot))
        return _unsealed(owner.key, *rows[0]) if rows else None

    def about(self, person_id: str) -> list[StoredFact]:
        return self.select("people.id = ?", person_id)

    def passes_of(self, person_id: str) -> list[StoredFact]:
        """Return a person's passes without their steps, oldest first."""
        passes = self.select("people.id = ? AND steps_blob IS NOT NULL", person_id)
        return sorted(passes, key=lambda stored: _pass_order(stored.fact))

    def passes_with_steps(self, person_id: str) -> list[Fact]:
        """As `passes_of`, with the steps.

        One statement reads both, so that a pass cannot be removed between the two reads.
        """
        rows = self._db.rows(
            """SELECT people.key, content, blob_keys.key, sealed FROM people
               JOIN facts ON person = people.number
               JOIN blobs ON blobs.number = steps_blob
               JOIN blob_keys ON blob_keys.number = steps_blob WHERE people.id = ?""",
            person_id,
        )
        return sorted(
            (Fact.decode(unseal(*row[:2]) + unseal(*row[2:])) for row in rows), key=_pass_order
        )

    def people_with_news_for(self, other: "FactTable") -> set[str]:
        """Return the people who may have a fact that another gallery lacks. Nothing is unsealed."""
        stored = "SELECT people.id, slot, rank FROM facts JOIN people ON people.number = person"
        theirs = set(map(hash, other._db.stream(stored)))
        return {row[0] for row in self._db.stream(stored) if hash(row) not in theirs}

    def with_steps(self, stored: StoredFact) -> Fact:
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

    def delete(self, stored: StoredFact) -> None:
        self._db.delete_with_blobs("facts", "steps_blob", "number = ?", stored.number)


def _unsealed(key: bytes, number: int, content: bytes, steps_blob: int | None) -> StoredFact:
    return StoredFact(number, Fact.decode(unseal(key, content)), steps_blob)


def _pass_order(added: Fact) -> tuple[float, str]:
    return added.value["time"], added.topic


def _tie_break(time: float) -> int:
    return int(time * 1000) << 16 | secrets.randbits(16)
