"""What the gallery holds about a person. Times are seconds since 1970, UTC."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal, NamedTuple

from treadid.errors import GalleryError
from treadid.gait.step import Pass
from treadid.gallery.database import Database

# A `candidate` is part of no template. It waits for other walks to agree with it.
Origin = Literal["enrolled", "confirmed", "candidate"]
EntryMode = Literal["walk", "learning", "card_only"]

PassFields = dict[str, Any]  # a stored pass without its id and steps

NO_CONSENT_NOTE = "not stated"
CLAIMED_BY_NAME = ""

SELECT_PEOPLE = """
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
    suspended: bool = False  # not named
    allowed_in: bool = True  # False: named, but barred
    passes: int = 0
    last_day: date | None = None  # by the calendar of whichever door they come to
    entry: EntryMode = "walk"
    agreed: bool | None = None  # to be recognised by their walk; None if nobody has said
    member_id: str | None = None  # the site's own
    grace_until: float | None = None  # their card is enough until then
    enrolled_passes: int = field(default=0, compare=False)  # of `passes`
    cards: int = field(default=0, compare=False)

    @classmethod
    def from_row(cls, row: Any) -> "Person":
        person_id, name, note, added, suspended, barred, passes, last_day, entry = row[:9]
        consent, member_id, grace_until, enrolled_passes, cards = row[9:]
        return cls(
            person_id,
            name,
            note or NO_CONSENT_NOTE,
            added,
            bool(suspended),
            not barred,
            passes,
            last_day and date.fromisoformat(last_day),
            "card_only" if entry == "learning" and consent == 0 else entry,
            None if consent is None else bool(consent),
            member_id,
            grace_until,
            enrolled_passes,
            cards,
        )

    @property
    def card_only(self) -> bool:
        """Whether their card opens without a walk."""
        return self.entry != "walk"

    @property
    def learning(self) -> bool:
        """Whether that lasts only until their walks have enrolled them."""
        return self.entry == "learning"

    @property
    def two_factor_ready(self) -> bool:
        return self.cards > 0 and self.enrolled_passes > 0

    def in_grace(self, now: float) -> bool:
        return self.grace_until is not None and now < self.grace_until

    def has_ended(self, now: float) -> bool:
        return self.last_day is not None and date.fromtimestamp(now) > self.last_day


class LearntFrom(NamedTuple):
    """Where a pass that was learnt at a door came from, so that it can be taken out again."""

    time: float  # when it was walked
    event: str
    card: str | None = None  # its digest; BY_NAME for a claim by name; None for a review


@dataclass(frozen=True)
class StoredPass:
    id: str
    origin: Origin
    time: float
    walk: Pass
    batch: str | None = None
    event: str | None = None  # with `card`, of its `LearntFrom`
    card: str | None = None
    # The event whose review pushed it out of a full template. It is kept only for an Undo of that.
    displaced_by: str | None = None


def is_displaced(described: PassFields) -> bool:
    """Whether a pass is only kept for an Undo, and so is in no template and no count."""
    return "displaced_by" in described


def was_learnt_from(
    pass_id: str, described: PassFields, event_id: str, noted_id: str | None
) -> bool:
    """Whether an event taught a pass, given the id of a pass that the event itself notes."""
    if "event" in described:
        return bool(described["event"] == event_id)
    # Release 0.2 left only that note. A pass that was put back has a new id, but its old batch.
    return noted_id in (pass_id, described["origin"] == "confirmed" and described["batch"])


class Batch(NamedTuple):
    """The passes of one enrolment, or of one crossing that was learnt."""

    id: str
    time: float
    origin: Origin
    passes: int


def find_people(db: Database, where: str, *values: object) -> list[Person]:
    return list(map(Person.from_row, db.rows(f"{SELECT_PEOPLE} WHERE {where}", *values)))


def get_person(db: Database, person_id: str) -> Person | None:
    return next(iter(find_people(db, "id = ?", person_id)), None)


def existing_person(db: Database, person_id: str) -> Person:
    if (person := get_person(db, person_id)) is None:
        raise GalleryError("that person is no longer in the gallery. Enrol them again")
    return person


def number_of(db: Database, person_id: str | None) -> int | None:
    """Return what stands for a person in the other tables, or None if they are not here."""
    return db.value("SELECT number FROM people WHERE id = ?", person_id)


def is_forgotten(db: Database, subject: str) -> bool:
    return db.value("SELECT 1 FROM forgotten WHERE id = ?", subject) is not None
