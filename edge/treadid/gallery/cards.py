"""People's cards, and the normal form of a card's number.

The gallery keeps only a keyed hash of each number (its "digest"). It keeps that after the card is
removed too, so that a members' list cannot give the card back.
"""

import os
import re
import unicodedata
import uuid
from typing import NamedTuple

from treadid.errors import GalleryError
from treadid.gallery.audit import AuditLog
from treadid.gallery.card_keys import card_mark, digest, digests, secrets_of
from treadid.gallery.clock import Clock
from treadid.gallery.database import Database
from treadid.gallery.facts import Fact, Rank
from treadid.gallery.merge import Facts
from treadid.gallery.names import clean_label
from treadid.gallery.people import Person, existing_person, get_person, is_forgotten

MAX_CARDS = 20  # for one person
_PANEL_NUMBER_BYTES = 7
# All but one panel number in 16 million have this many bits. Most cards' numbers are shorter, and
# so need not be compared with every member's panel number.
_SHORTEST_PANEL_NUMBER_BITS = 33

MAX_CARD_LENGTH = 80  # characters
_NUMBER_BITS = 16  # what follows the facility code in 26- and 34-bit Wiegand

# A comma separates a facility code only if five digits follow, as printed on cards. A space does
# not if exactly three digits follow, because that could be a thousands separator.
FACILITY_AND_NUMBER = re.compile(r"(\d+)(?: ?[:/-] ?| (?!\d{3}$)|, ?(?=\d{5}$))(\d+)", re.ASCII)
_DECIMAL = re.compile(r"(\d+)(?:\.0)?", re.ASCII)
_HEX = re.compile(r"(?:0x)?([0-9a-f]+)|([0-9a-f]{2}(?:[ :-][0-9a-f]{2}){2,})")


class BadCardNumber(GalleryError):
    """The text is not a card number. The message never repeats the text."""


class ZeroCardNumber(BadCardNumber):
    """The number is zero, which lists write for "no card" and faulty readers send for any card."""


def normal_card_number(text: str) -> str:
    """Return a card's data bits as a decimal: 212:7041, 0013900673 and 0xD41B81 are one card.

    Digits alone are read as decimal. In 37-bit Wiegand, the number after the facility code can
    exceed 16 bits. Such a card stays as FACILITY:NUMBER, because joining the two would give a card
    of the next facility.
    """
    number = _number(" ".join(unicodedata.normalize("NFKC", text).lower().split()))
    if number == "0":
        raise ZeroCardNumber("no card has the number zero. Give the number that is printed on it")
    return number


class Card(NamedTuple):
    id: str
    added_at: float
    label: str | None
    used_at: float | None  # when it was last shown, at any door of the site
    digest: str

    @property
    def topic(self) -> str:
        """The topic of the fact that gives or removes this card."""
        return f"card:{self.digest}"


class Holding(NamedTuple):
    """The record that one person has, or had, the card with one number."""

    rank: Rank
    person_id: str
    digest: str
    removed: bool


class Cards:
    def __init__(self, db: Database, facts: Facts, audit: AuditLog, clock: Clock) -> None:
        self._db = db
        self._facts = facts
        self._audit = audit
        self._clock = clock

    def of(self, person_id: str) -> list[Card]:
        """Return a person's cards, oldest first."""
        rows = self._db.rows(
            """SELECT cards.id, added_at, label, used_at, digest FROM cards
               JOIN people ON number = person
               WHERE people.id = ? AND cards.id IS NOT NULL ORDER BY added_at, cards.id""",
            person_id,
        )
        return list(map(Card._make, rows))

    def holder(self, number: str) -> Person | None:
        """Return whose card this is. One that two doors gave to different people is nobody's."""
        with self._db.reading():
            holders = {holding.person_id for holding in self.holdings(number)}
            return get_person(self._db, holders.pop()) if len(holders) == 1 else None

    def is_new(self, number: str) -> bool:
        """Say whether a number has never been a member's card or a member's panel number."""
        db, normal = self._db, normal_card_number(number)
        with db.reading():
            marks = map(card_mark, digests(db, normal))
            if self.history(number) or any(is_forgotten(db, mark) for mark in marks):
                return False
            return not (normal.isdigit() and self._is_panel_number(int(normal)))

    def history(self, number: str) -> list[Holding]:
        """Return who has this number, and who had it, the highest rank first."""
        hashes = digests(self._db, normal_card_number(number))
        rows = self._db.rows(
            f"""SELECT rank, people.id, digest, cards.id IS NULL FROM cards
                JOIN people ON number = person
                WHERE digest IN ({", ".join("?" * len(hashes))}) AND rank IS NOT NULL
                ORDER BY rank DESC""",
            *hashes,
        )
        return [Holding(Rank.unpack(rank), *rest) for rank, *rest in rows]

    def holdings(self, number: str) -> list[Holding]:
        """Return who has this number: all who were given it since it was last removed."""
        history = self.history(number)
        last_removal = next((holding.rank for holding in history if holding.removed), None)
        return [held for held in history if last_removal is None or held.rank > last_removal]

    def add(self, person_id: str, number: str, label: str | None = None) -> Card:
        """Give a person a card. If they have it already, only set its label."""
        with self._db.writing():
            person = existing_person(self._db, person_id)
            holders = {holding.person_id for holding in self.holdings(number)}
            if others := holders - {person_id}:
                other = existing_person(self._db, others.pop())
                raise GalleryError(f"that card belongs to {other.name}. Take it from them first")
            if not holders:
                if person.cards >= MAX_CARDS:
                    raise GalleryError(f"{person.name} has {MAX_CARDS} cards. Remove one first")
                self._facts.merge([self.draft(person_id, number)])
                self._audit.record("card_added", "", person_id)
            card = self.with_number(person_id, number)[0]
            return card if label is None else self.set_label(person_id, card.id, label)

    def draft(self, person_id: str, number: str, routine: bool = False) -> Fact:
        """Return a fact that gives a person a card, and outranks earlier ones on that number."""
        self.ensure_key()
        topic = f"card:{digests(self._db, normal_card_number(number))[0]}"
        card = {"id": str(uuid.uuid4()), "added_at": self._clock.now()}
        above = max((holding.rank for holding in self.history(number)), default=None)
        return self._facts.draft(person_id, topic, card, routine=routine, above=above)

    def with_number(self, person_id: str, number: str) -> list[Card]:
        """Return a person's cards with this number.

        There can be two, if doors with different card keys each gave it to them.
        """
        hashes = digests(self._db, normal_card_number(number))
        return [card for card in self.of(person_id) if card.digest in hashes]

    def set_label(self, person_id: str, card_id: str, label: str) -> Card:
        """Label a card. An empty label removes the label."""
        with self._db.writing():
            card = self._existing(person_id, card_id)
            cleaned = clean_label(label) if label.strip() else None
            self._facts.change(person_id, **{f"card_label:{card.digest}": cleaned})
            self._audit.record("card_labelled", cleaned or "none", person_id)
        return card._replace(label=cleaned)

    def note_use(self, person_id: str, number: str) -> None:
        """Record that a person has just shown this card."""
        now = self._clock.now()
        self._facts.merge(
            self._facts.draft(person_id, f"card_used:{card.digest}", now)
            for card in self.with_number(person_id, number)
        )

    def remove(self, person_id: str, card_id: str) -> Card:
        with self._db.writing():
            card = self._existing(person_id, card_id)
            self._take_away(person_id, card.digest)
        return card

    def remove_number(self, number: str, person_id: str | None = None) -> list[Person]:
        """Take a card from whoever has it, or from one person. Return those who lost it.

        If nobody has it now, its last removal is recorded again, as this operator's. That matters
        if a list made the removal: a later list may undo a list's removal, but not an operator's.
        """
        with self._db.writing():
            history = self.history(number)
            losers = [one for one in history if not one.removed]
            if person_id is not None:
                losers = [one for one in losers if one.person_id == person_id]
            elif not losers:
                losers = history[:1]
            if not losers:
                who = existing_person(self._db, person_id).name if person_id else "nobody"
                raise GalleryError(f"{who} has {'no such' if person_id else 'that'} card")
            for loser in losers:
                self._take_away(loser.person_id, loser.digest)
            loser_ids = sorted({loser.person_id for loser in losers})
            return [existing_person(self._db, loser_id) for loser_id in loser_ids]

    def panel_number(self, person_id: str) -> int:
        """Return the 56-bit number that stands for a person at an access panel.

        It is a keyed hash of their UUID, because the UUID itself is no secret.
        """
        return int(self.panel_number_text(person_id), 16)

    def panel_number_text(self, person_id: str) -> str:
        """As `panel_number`, in hex."""
        self.ensure_key()
        return _panel_number(secrets_of(self._db)[0], person_id)

    def has_key(self) -> bool:
        return self._db.value("SELECT 1 FROM card_keys") is not None

    def ensure_key(self) -> None:
        """Make a card key if there is none.

        A new gallery starts without one, so that a door which joins a site uses the site's.
        """
        if not self.has_key():
            with self._db.writing():
                if not self.has_key():
                    key = {"secret": os.urandom(32).hex(), "made_at": self._clock.now()}
                    self._facts.change(str(uuid.uuid4()), card_key=key)

    def _is_panel_number(self, number: int) -> bool:
        if number.bit_length() < _SHORTEST_PANEL_NUMBER_BITS:
            return False
        text = f"{number:0{2 * _PANEL_NUMBER_BYTES}X}"
        everyone = self._db.rows("SELECT id FROM people UNION ALL SELECT id FROM forgotten")
        return any(
            _panel_number(secret, person_id) == text
            for secret in secrets_of(self._db)
            for (person_id,) in everyone
        )

    def _take_away(self, person_id: str, card_digest: str) -> None:
        label = self._facts.current(person_id, f"card_label:{card_digest}")
        self._facts.change(person_id, **{f"card:{card_digest}": None})
        self._audit.record("card_removed", (label and label.value) or "", person_id)

    def _existing(self, person_id: str, card_id: str) -> Card:
        for card in self.of(person_id):
            if card.id == card_id:
                return card
        raise GalleryError(f"{existing_person(self._db, person_id).name} has no such card")


def _panel_number(secret: str, person_id: str) -> str:
    return digest(secret, f"panel:{person_id}")[: 2 * _PANEL_NUMBER_BYTES].upper()


def _number(text: str) -> str:
    if len(text) <= MAX_CARD_LENGTH:
        if found := FACILITY_AND_NUMBER.fullmatch(text):
            facility, number = map(int, found.groups())
            fits = facility == 0 or number < 1 << _NUMBER_BITS
            return str(facility << _NUMBER_BITS | number) if fits else f"{facility}:{number}"
        if found := _DECIMAL.fullmatch(text):
            return str(int(found[1]))
        if found := _HEX.fullmatch(text):
            return str(int(found[1] or re.sub("[ :-]", "", found[2]), 16))
    raise BadCardNumber(
        "that is not a card number. Give it in decimal, as FACILITY:NUMBER, or in hex after 0x"
    )
