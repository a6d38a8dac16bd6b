"""People and their stored passes, as the gallery returns them. Times are seconds since 1970."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal, NamedTuple

from treadid.errors import GalleryError
from treadid.gait.step import Pass
from treadid.gallery.database import Database

# How a pass came into the gallery. `recognition/learning.py` has the rules.
#   enrolled    at an enrolment, or learnt at the door and trusted as much
#   confirmed   learnt from a crossing that matched its walker's template, and that their card or an
#               operator also vouched for. The newest few keep the template up to date
#   candidate   learnt at the door, and in no template until other crossings agree with it
Origin = Literal["enrolled", "confirmed", "candidate"]
# How someone gets in: by their walk, by card until their walk has been learnt, or by card alone.
EntryMode = Literal["walk", "learning", "card_only"]

PassFields = dict[str, Any]  # the fields of a `StoredPass`, except its id and its steps

_NO_CONSENT_NOTE = "not stated"
CLAIMED_BY_NAME = ""  # stands in for a card's digest when a claim gave a name and no card

_SELECT_PEOPLE = """
    SELECT id, name, consent_note, added, suspended, barred, passes, last_day, entry, consent,
        member_id, grace_until, enrolled_passes,
        (SELECT count(id) FROM cards WHERE person = people.number)
    FROM people"""


@dataclass(frozen=True)
class Person:
    id: str
    name: str
    consent: str  # a note of how they agreed
    enrolled_at: float
    suspended: bool = False  # the door does not name them
    allowed_in: bool = True  # False if barred: the door names them, but stays shut
    passes: int = 0
    last_day: date | None = None  # the last day they get in, by each door's own calendar
    entry: EntryMode = "walk"
    agreed: bool | None = None  # whether they consent to recognition; None if nobody has said
    member_id: str | None = None  # the ID by which their organisation knows them
    grace_until: float | None = None  # their card is enough until then
    enrolled_passes: int = field(default=0, compare=False)  # those whose origin is "enrolled"
    cards: int = field(default=0, compare=False)

    @classmethod
    def from_row(cls, row: Any) -> "Person":
        """Make a person from a row of `_SELECT_PEOPLE`."""
        person_id, name, note, added, suspended, barred, passes, last_day, entry = row[:9]
        consent, member_id, grace_until, enrolled_passes, cards = row[9:]
        return cls(
            person_id,
            name,
            note or _NO_CONSENT_NOTE,
            added,
            bool(suspended),
            not barred,
            passes,
            last_day and date.fromisoformat(last_day),
            # Nothing is learnt of someone who has refused consent.
            "card_only" if entry == "learning" and consent == 0 else entry,
            None if consent is None else bool(consent),
            member_id,
            grace_until,
            enrolled_passes,
            cards,
        )

    @property
    def card_only(self) -> bool:
        """Whether their card opens the door without a crossing that confirms it."""
        return self.entry != "walk"

    @property
    def learning(self) -> bool:
        """Whether they are card-only just until the door has learnt their walk."""
        return self.entry == "learning"

    @property
    def two_factor_ready(self) -> bool:
        """Whether they have both a card and an enrolment."""
        return self.cards > 0 and self.enrolled_passes > 0

    def in_grace(self, now: float) -> bool:
        return self.grace_until is not None and now < self.grace_until

    def has_ended(self, now: float) -> bool:
        return self.last_day is not None and date.fromtimestamp(now) > self.last_day


class LearntFrom(NamedTuple):
    """Where a learnt pass came from, which is kept so that it can be taken out again."""

    time: float  # when it was walked
    event: str  # the id of the event in the log
    card: str | None = None  # the card's digest, or CLAIMED_BY_NAME, or None if a review taught it


@dataclass(frozen=True)
class StoredPass:
    id: str
    origin: Origin
    time: float
    pass_: Pass
    batch: str | None = None  # the id of its `Batch`
    event: str | None = None  # this and `card` are as in `LearntFrom`
    card: str | None = None
    # The event whose review pushed this pass out of a full template. The pass is then kept only so
    # that undoing the review can put it back.
    displaced_by: str | None = None


def is_displaced(fields: PassFields) -> bool:
    """Say whether a pass is kept only to undo a review, and so is in no template or count."""
    return "displaced_by" in fields


def was_learnt_from(pass_id: str, fields: PassFields, event_id: str, noted_id: str | None) -> bool:
    """Say whether a pass was learnt from an event. `noted_id` is that event's `pass_id`."""
    if "event" in fields:
        return bool(fields["event"] == event_id)
    # Release 0.2 stored the link only in the event. If such a pass was displaced and put back, it
    # has a new id, but its batch still has the old one.
    return noted_id == pass_id or (fields["origin"] == "confirmed" and noted_id == fields["batch"])


class Batch(NamedTuple):
    """The passes of one enrolment, or of one crossing that was learnt."""

    id: str
    time: float
    origin: Origin
    passes: int


def find_people(db: Database, where: str, *values: object) -> list[Person]:
    """Return the people who meet a condition in SQL on the `people` table."""
    return list(map(Person.from_row, db.rows(f"{_SELECT_PEOPLE} WHERE {where}", *values)))


def get_person(db: Database, person_id: str) -> Person | None:
    return next(iter(find_people(db, "id = ?", person_id)), None)


def existing_person(db: Database, person_id: str) -> Person:
    """As `get_person`, but raise GalleryError if there is no such person."""
    if (person := get_person(db, person_id)) is None:
        raise GalleryError("that person is no longer in the gallery. Enrol them again")
    return person


def number_of(db: Database, person_id: str | None) -> int | None:
    """Return the number by which other tables refer to a person, or None if they are absent."""
    return db.value("SELECT number FROM people WHERE id = ?", person_id)


def is_forgotten(db: Database, subject: str) -> bool:
    """Say whether a UUID has been forgotten, or merged into another, and so may not come back."""
    return db.value("SELECT 1 FROM forgotten WHERE id = ?", subject) is not None
