"""`Store`, through which other packages read and change the gallery."""

import hmac
import os
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from treadid.errors import GalleryBusy, GalleryError
from treadid.gait.step import Pass
from treadid.gallery import erasure, home_folder
from treadid.gallery.accounts import Accounts
from treadid.gallery.audit import AuditLog, acting_as
from treadid.gallery.card_keys import list_marks
from treadid.gallery.cards import Cards
from treadid.gallery.clock import DAY_S, Clock
from treadid.gallery.database import WRITER_WAIT_S, Database
from treadid.gallery.embeddings import EmbeddingCache, ModelStore
from treadid.gallery.events import EventLog
from treadid.gallery.facts import Fact, Rank
from treadid.gallery.merge import GALLERY, Facts, heir_of
from treadid.gallery.names import (
    clean_consent,
    clean_member_id,
    clean_name,
    name_key,
    quoted,
    search_key,
)
from treadid.gallery.people import (
    CLAIMED_BY_NAME,
    Batch,
    EntryMode,
    LearntFrom,
    Origin,
    PassFields,
    Person,
    StoredPass,
    existing_person,
    find_people,
    get_person,
    is_displaced,
)
from treadid.gallery.secrets import Secrets
from treadid.gallery.site_state import SiteState
from treadid.gallery.steps import decode_pass, encode_pass
from treadid.gallery.tallies import Tallies
from treadid.home import resolve_home

# The groups by which a list of people can be filtered, and then the SQL for each.
Standing = Literal["barred", "suspended", "ended", "card_only", "learning", "two_factor", "no_card"]
_HAS_CARD = "EXISTS (SELECT 1 FROM cards WHERE person = people.number AND cards.id IS NOT NULL)"
_LEARNING = "(entry = 'learning' AND consent IS NOT 0)"
_STANDINGS: dict[Standing | None, str] = {
    None: "1",
    "barred": "barred",
    "suspended": "suspended",
    "ended": "last_day < '{today}'",
    "card_only": f"entry != 'walk' AND NOT {_LEARNING}",
    "learning": _LEARNING,
    "two_factor": f"enrolled_passes AND {_HAS_CARD}",
    "no_card": f"NOT {_HAS_CARD}",
}
_BY_ALPHABET = "search_key, name_key"  # so that Álvaro comes among the As
# How the audit log describes each way of getting in.
ENTRY_WORDS: dict[EntryMode, str] = {
    "walk": "walk",
    "learning": "card, until their walk is learnt",
    "card_only": "card only",
}
GRACE_DAYS = 14
MAX_GRACE_DAYS = 90
_CARDS_ALONE_UNTIL = "door.cards_alone_until"  # a secret's name
MAX_CARDS_ALONE_MINUTES = 7 * 24 * 60


class UnconfirmedRestore(NamedTuple):
    """A restore that may have undone later changes, and that no operator has yet looked at."""

    written_at: float  # when the backup was made
    restored_at: float


class Revision(NamedTuple):
    gallery: int  # rises with any change that can alter a decision; events do not count
    scoring: int  # rises when the model changes


class Store:
    """An open gallery, for any number of threads and processes.

    Its own methods are about people and their passes. Attributes such as `cards` and `events` have
    the rest. `db` and `facts` are for this package alone.

    A change is on disk when its method returns. Reads never wait for writes. Every failure, a full
    disk or a damaged file included, is a GalleryError.
    """

    acting_as = staticmethod(acting_as)

    def __init__(self, db: Database, home: Path | None = None) -> None:
        self.db = db
        self.home = home or db.path.parent
        self.clock = clock = Clock(db)
        self.audit = audit = AuditLog(db, clock)
        self.facts = facts = Facts(db, clock)
        self.accounts = Accounts(db, facts, audit, clock)
        self.cards = Cards(db, facts, audit, clock)
        self.events = EventLog(db, facts, audit, clock)
        self.scoring = ModelStore(db)
        self.secrets = Secrets(db, facts)
        self.site = SiteState(db, facts)
        self.tallies = Tallies(db)
        self.embeddings = EmbeddingCache(db)

    @classmethod
    def open(cls, home: str | os.PathLike[str] | None = None) -> Self:
        """Open the gallery in a home folder, making it on first use."""
        return cls(home_folder.open_gallery(resolve_home(home).absolute()))

    @classmethod
    @contextmanager
    def open_for_backup(cls, home: Path, scratch: Path) -> Iterator[Self]:
        """Open a gallery to read it. One that is read-only is first copied into `scratch`."""
        with home_folder.opened_for_reading(home.absolute(), scratch) as db:
            yield cls(db, home)

    @staticmethod
    def exists(home: Path) -> bool:
        """Say whether a home folder holds a gallery. `open` would make one."""
        return (home / home_folder.GALLERY).exists()

    def close(self) -> None:
        self.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make this thread's changes all or nothing. What they erase is wiped after the commit."""
        outermost = not self.db.in_transaction
        with self.db.writing():
            before = self._last_erasure() if outermost else None
            yield
            erased = outermost and self._last_erasure() != before
        if erased:
            self.wipe()

    @property
    def in_transaction(self) -> bool:
        """Whether this thread is inside a `transaction` or a `snapshot`."""
        return self.db.in_transaction

    def snapshot(self) -> AbstractContextManager[None]:
        """Make all this thread's reads see one state, without blocking writers. Do not write."""
        return self.db.reading()

    def revision(self) -> Revision:
        """Return counters that show whether anything has changed. This is quick enough to poll."""
        return Revision(*self.db.peek("SELECT revision, scoring_revision FROM state"))

    def people(
        self,
        search: str = "",
        limit: int | None = None,
        offset: int = 0,
        standing: Standing | None = None,
    ) -> list[Person]:
        """Return the people whose name contains `search` or whose ID equals it, sorted by name."""
        page = f"{self._matching(standing)} ORDER BY {_BY_ALPHABET} LIMIT ifnull(?3, -1) OFFSET ?4"
        return find_people(self.db, page, search_key(search), search.strip(), limit, offset)

    def count_people(self, search: str = "", standing: Standing | None = None) -> int:
        count = f"SELECT count(*) FROM people WHERE {self._matching(standing)}"
        return self.db.value(count, search_key(search), search.strip())

    def get(self, person_id: str) -> Person | None:
        """Return the person with a UUID, or None."""
        return get_person(self.db, person_id)

    def find(self, name: str) -> Person | None:
        """Look a name up, whatever its case, spacing or Unicode form."""
        found = find_people(self.db, "name_key = ?", name_key(clean_name(name)))
        if len(found) > 1:
            raise GalleryError(
                f"two people are called {quoted(name)} just now", in_shell="Run: treadid site sync"
            )
        return found[0] if found else None

    def named(self, name: str) -> Person:
        """As `find`, but raise GalleryError if nobody has that name."""
        if (person := self.find(name)) is None:
            raise GalleryError(
                f"nobody is called {quoted(name)}", in_shell="`treadid people list` shows who is"
            )
        return person

    def fact(self, person_id: str, topic: str) -> Fact | None:
        """Return the fact that stands on a topic such as "barred", with its author and time."""
        return self.facts.current(person_id, topic)

    def with_member_id(self, member_id: str) -> list[Person]:
        """Return who has an ID. Two people can, if two doors gave it out while out of contact."""
        return find_people(self.db, "member_id = ? ORDER BY added, id", member_id)

    def former_owner(self, name: str | None, member_id: str | None) -> str | None:
        """Return the UUID of whoever had a name or an ID until an operator changed it."""
        marks = list_marks(self.db, "alias", name, member_id)
        aliases = filter(None, (self.facts.current(mark, "alias") for mark in marks))
        return next((heir_of(self.db, alias.value) for alias in aliases), None)

    def add_person(
        self, name: str, consent: str | None = None, entry: EntryMode = "walk"
    ) -> Person:
        """Add a person without passes. `consent` is a note of how they agreed, if there is one."""
        person_id = str(uuid.uuid4())
        values = {"name": clean_name(name), "added": self.clock.now(), "entry": entry}
        if consent is not None:
            values["consent_note"] = clean_consent(consent)
        if entry == "learning" or (entry == "walk" and consent is not None):
            values["consent"] = True
        with self.db.writing():
            self._check_name_is_free(name, person_id)
            self.facts.change(person_id, **values)
            self.audit.record("added", "" if entry == "walk" else ENTRY_WORDS[entry], person_id)
            return self._existing(person_id)

    def rename(self, person_id: str, name: str) -> Person:
        with self.db.writing():
            earlier = self._existing(person_id).name
            self._check_name_is_free(name, person_id)
            self._note_alias(person_id, earlier, None)
            return self._change(person_id, "renamed", f"was {earlier}", name=clean_name(name))

    def set_member_id(self, person_id: str, member_id: str | None) -> Person:
        member_id = None if member_id is None else clean_member_id(member_id)
        with self.db.writing():
            for holder in self.with_member_id(member_id) if member_id else ():
                if holder.id != person_id:
                    raise GalleryError(
                        f"the member {holder.name} has that ID. "
                        "Choose another, or merge the two entries"
                    )
            self._note_alias(person_id, None, self._existing(person_id).member_id)
            return self._change(person_id, "id_set", member_id or "none", member_id=member_id)

    def set_suspended(self, person_id: str, suspended: bool) -> Person:
        """Stop or resume naming someone. Their crossings are `unknown` meanwhile."""
        return self._change(person_id, "suspended" if suspended else "resumed", suspended=suspended)

    def set_allowed_in(self, person_id: str, allowed_in: bool) -> Person:
        """Bar someone, or lift the bar. The door still names a barred person, but stays shut."""
        action = "unbarred" if allowed_in else "barred"
        return self._change(person_id, action, barred=not allowed_in)

    def set_last_day(self, person_id: str, last_day: date | None) -> Person:
        day = last_day and last_day.isoformat()
        return self._change(person_id, "end_date_set", day or "none", last_day=day)

    def set_entry(self, person_id: str, entry: EntryMode) -> Person:
        """Set how someone gets in.

        Starting to learn their walk records their consent, and stopping before they are enrolled
        withdraws it. Someone who is already enrolled gets a grace period in place of `learning`.
        """
        with self.transaction():
            person = self._existing(person_id)
            if entry == "card_only" and person.learning and not person.enrolled_passes:
                self.withdraw_consent(person_id)
            elif entry == "learning":
                self._change(person_id, "consent_given", "to be learnt", consent=True)
                if person.enrolled_passes:
                    self._change(person_id, "entry_set", ENTRY_WORDS["walk"], entry="walk")
                    return self.set_grace(person_id, GRACE_DAYS)
            elif entry == "walk" and person.in_grace(self.clock.now()):
                self.set_grace(person_id, None)
            return self._change(person_id, "entry_set", ENTRY_WORDS[entry], entry=entry)

    def set_grace(self, person_id: str, days: float | None) -> Person:
        """Let someone's card be enough for some days, while the door learns their walk anew.

        With None, end that time early.
        """
        if days is None:
            return self._change(person_id, "grace_ended", grace_until=None)
        if self._existing(person_id).card_only:
            raise GalleryError("their card is enough already. A grace period would change nothing")
        if not 0 < days <= MAX_GRACE_DAYS:
            raise GalleryError(f"a grace period lasts up to {MAX_GRACE_DAYS} days. Give fewer")
        until = self.clock.now() + days * DAY_S
        return self._change(person_id, "grace_begun", f"until {_local(until)}", grace_until=until)

    def set_consent_note(self, person_id: str, note: str) -> Person:
        """Replace the note of how someone agreed, without changing whether they did."""
        note = clean_consent(note)
        return self._change(person_id, "consent_noted", note, consent_note=note)

    def give_consent(self, person_id: str, note: str) -> Person:
        """Record that someone agrees to be recognised by their walk. Earlier notes stay."""
        note = clean_consent(note)
        with self.db.writing():
            joined = self._with_note(person_id, note)
            return self._change(person_id, "consent_given", note, consent=True, consent_note=joined)

    def withdraw_consent(self, person_id: str) -> Person:
        """Erase a person's passes and learn no more. From then on their card alone lets them in."""
        with self.transaction():
            return self._change(person_id, "consent_withdrawn", consent=False, entry="card_only")

    def forget(self, person_id: str) -> None:
        """Erase a person's name, cards, steps, embeddings and events."""
        with self.transaction():
            self._existing(person_id)
            self.facts.change(person_id, forgotten=True)
            self.audit.record("forgot")

    def merge_people(self, duplicate_id: str, person_id: str) -> Person:
        """Move the cards, passes and events of a person's duplicate entry into their own.

        Where the two differ in bar, suspension, end date, consent or way of getting in, the
        stricter stands.
        """
        with self.transaction():
            duplicate, person = self._existing(duplicate_id), self._existing(person_id)
            if duplicate_id == person_id:
                raise GalleryError("that is one entry, named twice. Name two")
            if note := self.facts.current(duplicate_id, "consent_note"):
                self.facts.change(person_id, consent_note=self._with_note(person_id, note.value))
            self._note_alias(person_id, duplicate.name, duplicate.member_id)
            self.facts.merge_entries(duplicate, person)
            self.audit.record("merged", f"with {duplicate.name}", person_id)
            return self._existing(person_id)

    def add_passes(
        self,
        person_id: str,
        passes: Sequence[Pass],
        origin: Origin = "enrolled",
        learnt_from: Mapping[Pass, LearntFrom] | None = None,
    ) -> list[str]:
        """Add passes as one batch, and return their ids. Enrolling ends a person's `learning`."""
        pass_ids = [str(uuid.uuid4()) for _ in passes]
        with self.db.writing():
            person, facts = self._existing(person_id), []
            if passes and person.agreed is False:
                raise GalleryError(
                    f"{person.name} has not agreed to be recognised by their walk",
                    in_shell="If they now do, state how with --consent",
                )
            for pass_id, pass_ in zip(pass_ids, passes, strict=True):
                fields = {"origin": origin, "time": self.clock.now(), "batch": pass_ids[0]}
                fields |= learnt_from[pass_]._asdict() if learnt_from else {}
                facts.append(self._draft_pass(person_id, pass_id, fields, encode_pass(pass_)))
            if passes and origin == "enrolled":
                self.audit.record("enrolled", f"passes: {len(passes)}", person_id)
                if person.learning:
                    facts.append(self.facts.draft_as_door(person_id, "entry", "walk"))
                    self.audit.record("entry_set", ENTRY_WORDS["walk"], person_id)
            self.facts.merge(facts)
        return pass_ids

    def passes(self, person_id: str, displaced_too: bool = False) -> list[StoredPass]:
        """Return a person's passes, oldest first."""
        return [
            StoredPass(fact.item, pass_=decode_pass(fact.steps or b""), **fact.value)
            for fact in self.facts.passes_with_steps(person_id)
            if displaced_too or not is_displaced(fact.value)
        ]

    def pass_fields(self, person_id: str, displaced_too: bool = False) -> dict[str, PassFields]:
        """Return the fields of each of a person's passes by its id, without reading any steps."""
        facts = (stored.fact for stored in self.facts.passes_of(person_id))
        return {it.item: it.value for it in facts if displaced_too or not is_displaced(it.value)}

    def displace_passes(self, person_id: str, pass_ids: Collection[str], by: str | None) -> None:
        """Set passes aside because of the review of the event `by`. With None, put them back.

        A pass never changes, so each is removed and stored again under a new id.
        """
        if not pass_ids:
            return
        with self.db.writing():
            copies = []
            for fact in self.facts.passes_with_steps(person_id):
                if fact.item in pass_ids:
                    fields = {key: it for key, it in fact.value.items() if key != "displaced_by"}
                    fields |= {"displaced_by": by} if by else {}
                    copies.append(
                        self._draft_pass(person_id, str(uuid.uuid4()), fields, fact.steps)
                    )
            self.remove_passes(person_id, pass_ids)
            self.facts.merge(copies)

    def remove_passes(self, person_id: str, pass_ids: Collection[str]) -> int:
        """Remove some of a person's passes, and return how many of them existed."""
        with self.db.writing():
            held = self.pass_fields(person_id, displaced_too=True).keys() & pass_ids
            self.facts.change(person_id, **{f"pass:{pass_id}": None for pass_id in held})
        return len(held)

    def batches(self, person_id: str) -> list[Batch]:
        """Return a person's batches of passes, oldest first."""
        batches = defaultdict(list)
        for fields in self.pass_fields(person_id).values():
            batches[fields["batch"]].append(fields)
        return [
            Batch(batch_id, passes[0]["time"], passes[0]["origin"], len(passes))
            for batch_id, passes in batches.items()
        ]

    def remove_batch(self, person_id: str, batch_id: str) -> int:
        """Take a batch out again, and return how many passes it had."""
        removed = self._take_out(person_id, "batch_removed", lambda it: it["batch"] == batch_id)
        if not removed:
            raise GalleryError("that batch of passes is no longer in the gallery")
        return removed

    def remove_lost_card(self, person_id: str, card_id: str, lost_on: date | None) -> int:
        """Remove a card, and the passes learnt with it since `lost_on`. Return their number.

        Passes that were learnt since then with no known card go too, unless a review taught them.
        """
        with self.db.writing():
            card = self.cards.remove(person_id, card_id)
            if lost_on is None:
                return 0
            if lost_on > date.fromtimestamp(self.clock.now()):
                raise GalleryError("that day is yet to come. Give the last day that they had it")

            def was_taught(fields: PassFields) -> bool:
                # Earlier releases stored no card with a pass. Their passes of origin "confirmed"
                # count as learnt with no known card.
                default = CLAIMED_BY_NAME if fields["origin"] == "confirmed" else None
                by_card = fields.get("card", default) in (card.digest, CLAIMED_BY_NAME)
                return by_card and date.fromtimestamp(fields["time"]) >= lost_on

            removed = self._take_out(person_id, "unlearnt", was_taught)
            # If the door itself had ended their `learning`, and no enrolled pass is left, it starts
            # to learn their walk again.
            entry = self.facts.current(person_id, "entry")
            if entry and entry.via == "door" and not self._existing(person_id).enrolled_passes:
                self.facts.merge([self.facts.draft_as_door(person_id, "entry", "learning")])
            return removed

    def cards_alone_until(self) -> float | None:
        """Return until when this door opens for cards alone, or None if it does not."""
        until = float(self.secrets.get(_CARDS_ALONE_UNTIL) or 0)
        return until if until and self.clock.now() < until else None

    def set_cards_alone(self, minutes: float | None) -> float | None:
        """Let cards alone open this door for a time, or with None stop that. Return the end."""
        if minutes is not None and not 0 < minutes <= MAX_CARDS_ALONE_MINUTES:
            raise GalleryError("cards alone can open for up to 7 days at a time. Give less")
        with self.db.writing():
            if minutes is not None:
                until = self.clock.note() + 60 * minutes
                self.secrets.set(_CARDS_ALONE_UNTIL, str(until))
                self.audit.record("cards_alone_begun", f"until {_local(until)}")
            elif self.cards_alone_until():
                self.secrets.delete(_CARDS_ALONE_UNTIL)
                self.audit.record("cards_alone_ended")
            return self.cards_alone_until()

    def unconfirmed_restore(self) -> UnconfirmedRestore | None:
        """Return a restore that awaits an operator's check, and keeps the door in trial mode."""
        rows = self.db.rows("SELECT written_at, restored_at FROM restored ORDER BY 1")
        return UnconfirmedRestore(*rows[0]) if rows else None

    def confirm_restore(self) -> bool:
        """Record that an operator has checked a restore, and return whether one was waiting."""
        with self.db.writing():
            if confirmed := self.db.run("DELETE FROM restored") > 0:
                self.audit.record("restore_confirmed")
        return confirmed

    def confirm_clock(self) -> None:
        """Record an operator's word that the device's clock is right."""
        with self.db.writing():
            self.clock.confirm()
            self.audit.record("clock_confirmed")

    def wipe(self) -> None:
        """Remove the traces of whatever has been erased."""
        try:
            erasure.wipe(self.db)
        except (GalleryError, OSError) as error:
            raise GalleryError(
                "the change is made, but traces stay in the encrypted file until the next "
                f"treadid command can wipe them: {error}"
            ) from error

    def finish_erasures(self, wait_s: float = WRITER_WAIT_S) -> None:
        """As `wipe`, but if another process is in the way, leave the job for the next call."""
        with suppress(GalleryBusy):
            erasure.wipe(self.db, wait_s)

    def checkpoint(self) -> None:
        """Copy the write-ahead log into the file now, so that no later commit has to."""
        self.db.checkpoint()

    def verify(self) -> None:
        """Read every page from the disk, and raise GalleryUnreadable if one is damaged."""
        # A connection that is in use has cached pages, which would hide damage to the file.
        with closing(Database(self.db.path, self.db.key)) as fresh:
            fresh.verify()

    def keyed_hash(self, label: str) -> bytes:
        """Return 32 bytes that depend only on a label and this gallery's key."""
        return hmac.digest(self.db.key.encode(), label.encode(), "sha256")

    def _change(self, person_id: str, action: str, detail: str = "", **values: Any) -> Person:
        """Store an operator's change to a person, with its audit entry, and return the person."""
        with self.db.writing():
            self._existing(person_id)
            self.facts.change(person_id, **values)
            self.audit.record(action, detail, person_id)
            return self._existing(person_id)

    def _draft_pass(
        self, person_id: str, pass_id: str, fields: PassFields, steps: bytes | None
    ) -> Fact:
        # The lowest rank lets any removal replace the pass, and makes all copies of it equal.
        added = self.facts.draft(person_id, f"pass:{pass_id}", fields)
        return replace(added, rank=Rank(), steps=steps)

    def _take_out(self, person_id: str, action: str, is_meant: Callable[[PassFields], bool]) -> int:
        """Remove the passes that `is_meant` picks, audit that as `action`, and return how many."""
        with self.db.writing():
            held = self.pass_fields(person_id, displaced_too=True)
            meant = [pass_id for pass_id, fields in held.items() if is_meant(fields)]
            if meant:
                self.audit.record(action, f"passes: {len(meant)}", person_id)
            return self.remove_passes(person_id, meant)

    def _existing(self, person_id: str) -> Person:
        return existing_person(self.db, person_id)

    def _note_alias(self, person_id: str, name: str | None, member_id: str | None) -> None:
        """Remember a former name or ID, so that a list that still uses it adds nobody twice."""
        if self.facts.current(GALLERY, "takes_lists"):
            for mark in list_marks(self.db, "alias", name, member_id):
                self.facts.change(mark, alias=person_id)

    def _with_note(self, person_id: str, note: str) -> str:
        """Return a person's consent note with `note` added, leaving out what it already says."""
        earlier = self.facts.current(person_id, "consent_note")
        notes = earlier.value.split("; ") if earlier else []
        return "; ".join(dict.fromkeys([*notes, *note.split("; ")]))

    def _matching(self, standing: Standing | None) -> str:
        """Return the SQL that matches a standing, and a search for a name (?1) or an ID (?2)."""
        today = date.fromtimestamp(self.clock.now())
        has_standing = _STANDINGS[standing].format(today=today)
        return f"(instr(search_key, ?1) OR member_id = ?2) AND {has_standing}"

    def _check_name_is_free(self, name: str, person_id: str) -> None:
        holder = self.find(name)
        if holder is not None and holder.id != person_id:
            raise GalleryError(
                f"someone is already called {quoted(holder.name)}. Choose another name"
            )

    def _last_erasure(self) -> int:
        return self.db.value("SELECT erased_revision FROM state")


def _local(time: float) -> str:
    return f"{datetime.fromtimestamp(time).astimezone():%F %R %Z}"
