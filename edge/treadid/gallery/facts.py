"""A fact is the last word on one topic about one subject: who said it, when, and its rank.

Operators, members' lists, other doors and backups all speak in facts. Of two facts on the same
topic the one of higher rank stands, whatever order they arrive in. That is the whole merge.
"""

import hashlib
import json
import secrets
import struct
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal, NamedTuple, Self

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
