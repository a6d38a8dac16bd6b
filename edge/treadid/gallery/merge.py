"""The one way in which facts enter a gallery: from an operator, a list, a site or a backup.

A fact that outranks the one in its slot takes its place, and the tables for quick reading follow.
A few facts bring others with them, as when a withdrawn consent removes every pass. Each door works
those out for itself, so they hold even for what the deciding door had never seen.

Two entries of one person, which are merged on purpose, and two people of one name.

The `merged` fact says which entry goes into which. Each door then moves what it holds of the entry
itself, so that nothing is lost which the merging door had not heard of.
"""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from treadid.errors import GalleryError
from treadid.gallery import erasure, ledger
from treadid.gallery.audit import current_actor
from treadid.gallery.card_keys import card_mark, list_marks
from treadid.gallery.clock import Clock
from treadid.gallery.database import Database, new_key
from treadid.gallery.facts import (
    NOBODY,
    OTHER_TOPICS,
    PERSON_TOPICS,
    Fact,
    FactTable,
    Owner,
    Rank,
    loosens,
)
from treadid.gallery.names import distinct_name, name_key, search_key
from treadid.gallery.people import Person, find_people, get_person, is_displaced, is_forgotten
from treadid.gallery.steps import read_header
from treadid.gallery.templates import drop_template

GALLERY = "gallery"  # the subject of `takes_lists`


class Facts(FactTable):
    def __init__(self, db: Database, clock: Clock) -> None:
        super().__init__(db)
        self._clock = clock

    def draft(
        self,
        subject: str,
        topic: str,
        value: Any,
        *,
        routine: bool = False,
        above: Rank | None = None,
    ) -> Fact:
        """Return the fact that would replace the standing one, and outrank `above`, if merged.

        A `routine` fact is a list's or the door's own. It loses to any decision of an operator that
        this door has not heard of yet.
        """
        earlier, now = self.current(subject, topic), self._clock.now()
        rank = max(earlier.rank if earlier else Rank(), above or Rank())
        if routine:
            rank = rank.after_routine(now)
        elif loosens(topic, value, earlier):
            rank = rank.after_loosening(now)
        else:
            rank = rank.after_restriction(now)
        return Fact(subject, topic, value, rank, now, *current_actor())

    def draft_as_door(self, subject: str, topic: str, value: Any) -> Fact:
        """Draft what follows by itself, even if an operator's act gave the occasion."""
        return replace(self.draft(subject, topic, value, routine=True), via="door")

    def decide(self, subject: str, **values: Any) -> None:
        """Record an operator's decisions about one subject, by their topics."""
        with self._db.writing():
            self._clock.note()
            self.merge([self.draft(subject, topic, value) for topic, value in values.items()])

    def merge(self, facts: Iterable[Fact], unsent: bool = True) -> None:
        """Take each fact that outranks ours. Those of a new person must include their name.

        After merging another gallery's facts, call `duplicates.settle`.
        """
        by_person: dict[str, list[Fact]] = defaultdict(list)
        with self._db.writing():
            for fact in facts:
                if fact.kind in PERSON_TOPICS:
                    by_person[fact.subject].append(fact)
                elif fact.kind not in OTHER_TOPICS:
                    raise GalleryError("a newer treadid made that change. Upgrade this device")
                elif fact.topic in ("forgotten", "merged") or not is_forgotten(
                    self._db, fact.subject
                ):
                    self._take(NOBODY, fact, unsent)
            for person_id, theirs in by_person.items():
                self._merge_person(person_id, theirs, unsent)

    def erase(self, subject: str, heir: Owner | None = None) -> None:
        """Close a UUID to all further facts, and erase the person who has it, if anyone does."""
        db = self._db
        db.run("INSERT OR IGNORE INTO forgotten VALUES (?, ?)", subject, db.next_revision())
        ledger.publish_after_commit(db)
        if owner := self.owner(subject):
            erasure.erase_person(db, owner, heir)

    def _merge_person(self, person_id: str, facts: list[Fact], unsent: bool) -> None:
        db, owner = self._db, self.owner(person_id)
        if is_new := owner is None:
            if is_forgotten(db, person_id) or all(fact.topic != "name" for fact in facts):
                return
            key = new_key()
            added = "INSERT INTO people (id, key) VALUES (?, ?) RETURNING number"
            owner = Owner(db.value(added, person_id, key), key)
        facts.sort(key=lambda fact: fact.kind == "pass:")  # consent comes first, as it admits them
        taken = [fact for fact in facts if self._take(owner, fact, unsent, is_new)]
        if any(fact.kind != "card_used:" for fact in taken):
            self._update(owner, revision=db.next_revision())

    def _take(self, owner: Owner, fact: Fact, unsent: bool, is_new_person: bool = False) -> bool:
        """Store a fact and act on it, unless a higher one stands. Return whether it was taken."""
        stored = self.in_slot(owner, fact.slot)
        earlier = stored and stored.fact
        if earlier and earlier.rank >= fact.rank:
            return False
        if refusal := self._refusal(owner, fact):
            fact, unsent = refusal, True
        if stored:
            self.delete(stored)
        if in_ledger := ledger.belongs(fact, earlier, is_new_person):
            ledger.publish_after_commit(self._db)
        self.put(owner, fact, in_ledger, unsent)
        self._apply(owner, fact, earlier)
        return True

    def _refusal(self, owner: Owner, fact: Fact) -> Fact | None:
        """Return the removal that takes the place of a pass or a card which may not come in."""
        if fact.kind == "pass:" and fact.value:
            read_header(fact.steps or b"")
            if self._db.value("SELECT NOT consent FROM people WHERE number = ?", owner.number):
                return _removal(fact, self.current(fact.subject, "consent") or fact)
        # Release 0.2 noted a removed card by its id alone.
        card = fact.value if fact.kind == "card:" else None
        forgetting = self.current(card["id"], "forgotten") if card else None
        return _removal(fact, forgetting) if forgetting else None

    def _apply(self, owner: Owner, fact: Fact, earlier: Fact | None) -> None:
        db, value = self._db, fact.value
        match fact.kind:
            case "name":
                self._update(
                    owner, name=value, name_key=name_key(value), search_key=search_key(value)
                )
            case "consent" if not value:
                self._update(owner, consent=False)
                self._erase_walks(owner, fact, had_agreed=bool(earlier and earlier.value))
            case "pass:":
                self._count_pass(owner, fact.value, earlier and earlier.value)
            case "card:":
                added = value or {"id": None, "added_at": None}
                self._update_card(owner, fact.item, rank=fact.rank.pack(), **added)
                self._spread_removal(fact.item)
            case "card_label:":
                self._update_card(owner, fact.item, label=value)
            case "card_used:":
                self._update_card(owner, fact.item, used_at=value)
            case "forgotten" if earlier is None:
                self._forget(fact)
            case "merged":
                db.run("INSERT OR REPLACE INTO merged VALUES (?, ?)", fact.subject, value["into"])
            case "account":
                self._update_account(fact.subject, **value)
            case "role" | "password":
                self._update_account(fact.subject, **{fact.topic: value})
            case "card_key":
                key = fact.subject, value["secret"], value["made_at"]
                db.run("INSERT OR REPLACE INTO card_keys VALUES (?, ?, ?)", *key)
            case topic if topic in PERSON_TOPICS:
                self._update(owner, **{topic: value})

    def _count_pass(self, owner: Owner, added: Any, removed: Any) -> None:
        for described, change in ((added, +1), (removed, -1)):
            if described and not is_displaced(described):
                self._db.run(
                    """UPDATE people SET passes = passes + ?, enrolled_passes = enrolled_passes + ?
                       WHERE number = ?""",
                    *(change, change * (described["origin"] == "enrolled"), owner.number),
                )
                drop_template(self._db, owner.number)

    def _erase_walks(self, owner: Owner, withdrawal: Fact, had_agreed: bool) -> None:
        if (passes := self.passes_of(withdrawal.subject)) or had_agreed:
            self.merge(_removal(stored.fact, withdrawal) for stored in passes)
            erasure.erase_gait(self._db, owner.number)

    def _spread_removal(self, digest: str) -> None:
        """A removed card is gone for anyone whom a door gave it to without knowing that."""
        outranked = self._db.rows(
            """SELECT loser.id, holder.id FROM cards gone
               JOIN cards held ON held.digest = gone.digest AND held.rank < gone.rank
               JOIN people loser ON loser.number = gone.person
               JOIN people holder ON holder.number = held.person
               WHERE gone.digest = ? AND gone.id IS NULL AND held.id IS NOT NULL""",
            digest,
        )
        for loser_id, holder_id in outranked:
            if removal := self.current(loser_id, f"card:{digest}"):
                self.merge([replace(removal, subject=holder_id)])

    def _forget(self, fact: Fact) -> None:
        db, subject = self._db, fact.subject
        person = get_person(db, subject)
        theirs = "SELECT digest FROM cards JOIN people ON number = person WHERE people.id = ?"
        cards = db.rows(theirs, subject)
        self.erase(subject)
        self.merge(replace(fact, subject=card_mark(digest)) for (digest,) in cards)
        if person and self.current(GALLERY, "takes_lists"):
            marks = list_marks(db, "forgotten", person.name, person.member_id)
            self.merge(replace(fact, subject=mark) for mark in marks)
        elif db.run("DELETE FROM accounts WHERE id = ?", subject):
            for topic in ("account", "role", "password"):
                if stored := self.in_slot(NOBODY, replace(fact, topic=topic).slot):
                    self.delete(stored)
        elif fact.via == "upgrade":  # perhaps of a card: see `_refusal`
            held = "SELECT people.id, digest FROM cards JOIN people ON number = person"
            for person_id, digest in db.rows(f"{held} WHERE cards.id = ?", subject):
                if card := self.current(person_id, f"card:{digest}"):
                    self.merge([_removal(card, fact)])

    def _update(self, owner: Owner, **columns: object) -> None:
        changes = ", ".join(f"{name} = ?" for name in columns)
        self._db.run(
            f"UPDATE people SET {changes} WHERE number = ?", *columns.values(), owner.number
        )

    def _update_card(self, owner: Owner, digest: str, **columns: object) -> None:
        self._db.upsert("cards", {"person": owner.number, "digest": digest}, columns)

    def _update_account(self, account_id: str, **columns: object) -> None:
        self._db.upsert("accounts", {"id": account_id}, columns)


def _removal(added: Fact, cause: Fact) -> Fact:
    """Return the fact that takes a card or a pass away again, in the name of another fact."""
    rank = added.rank.after_loosening(cause.time)  # the least that outranks it
    return Fact(added.subject, added.topic, None, rank, cause.time, cause.author, cause.via)


RESTRICTIONS = ("barred", "suspended", "last_day", "entry", "consent")


def merge_entries(db: Database, facts: Facts, duplicate: Person, person: Person) -> None:
    """Decide it, inside the caller's transaction. On each matter the stricter word stands."""
    heard, taken = {}, {}
    for topic in (*RESTRICTIONS, "member_id"):
        theirs, own = facts.current(duplicate.id, topic), facts.current(person.id, topic)
        if theirs is None:
            continue
        heard[topic] = theirs.rank
        is_open = own is None or (topic == "member_id" and own.value is None)
        if is_open or (topic != "member_id" and not loosens(topic, theirs.value, own)):
            # What only lists have said stays theirs to change.
            by_lists = not (theirs.by_operator or (own and own.by_operator))
            draft = facts.draft(person.id, topic, theirs.value, routine=by_lists)
            taken[topic] = replace(draft, via=theirs.via) if by_lists else draft
    entry = taken["entry"].value if "entry" in taken else person.entry
    if False in (duplicate.agreed, person.agreed):
        taken["entry"] = facts.draft(person.id, "entry", "card_only")
    elif entry == "learning" and duplicate.enrolled_passes + person.enrolled_passes:
        taken["entry"] = facts.draft_as_door(person.id, "entry", "walk")
    facts.merge(taken.values())
    facts.decide(duplicate.id, merged={"into": person.id, "heard": heard})
    _absorb(db, facts, duplicate.id)


def settle(db: Database, facts: Facts, keepers: Collection[str] = ()) -> None:
    """After another gallery's facts have been merged, absorb duplicates and part namesakes.

    Of namesakes, one of `keepers`, or else the first to be added, keeps the name.
    """
    waiting = db.rows("SELECT id FROM merged WHERE id IN (SELECT id FROM people)")
    db.in_slices(waiting, lambda row: _absorb(db, facts, *row))

    def part(key: str) -> None:
        namesakes = find_people(db, "name_key = ? ORDER BY added, id", key)
        namesakes.sort(key=lambda person: person.id not in keepers)
        facts.merge(
            facts.draft_as_door(person.id, "name", distinct_name(person.name, person.id[:8]))
            for person in namesakes[1:]
        )

    clashes = db.rows("SELECT name_key FROM people GROUP BY name_key HAVING count(*) > 1")
    db.in_slices(clashes, lambda row: part(*row))


def heir_of(db: Database, person_id: str) -> str:
    """Return the entry that stands for this one now, which is itself unless it was merged.

    Doors that were apart may have merged two entries each into the other. Both then go into a
    third, whose UUID every door works out alike.
    """
    chain = [person_id]
    while heir := db.value("SELECT heir FROM merged WHERE id = ?", chain[-1]):
        if heir in chain:
            heir = _third_entry(min(chain[chain.index(heir) :]))
        chain.append(heir)
    return chain[-1]


def _absorb(db: Database, facts: Facts, duplicate_id: str) -> None:
    """Move an entry into its heir. If the heir has not arrived yet, the entry waits for it."""
    heir_id, merged = heir_of(db, duplicate_id), facts.current(duplicate_id, "merged")
    if merged is None or facts.owner(duplicate_id) is None:
        return
    if is_forgotten(db, heir_id):
        facts.merge([replace(merged, topic="forgotten", value=True)])
        return
    theirs = [facts.with_steps(stored) for stored in facts.about(duplicate_id)]
    moved = [replace(fact, subject=heir_id) for fact in theirs]
    if uuid.UUID(heir_id).version == 5 and facts.owner(heir_id) is None:
        facts.merge(fact for fact in moved if not fact.item)  # a third entry begins as this one
    if heir := facts.owner(heir_id):
        unheard = [fact for fact in moved if _is_unheard(fact, merged.value["heard"])]
        facts.erase(duplicate_id, heir)
        facts.merge([*_as_restrictions(facts, unheard), *(fact for fact in moved if fact.item)])


def _is_unheard(fact: Fact, heard: dict[str, Any]) -> bool:
    return fact.topic in RESTRICTIONS and fact.rank > Rank(*heard.get(fact.topic, ()))


def _as_restrictions(facts: Facts, unheard: list[Fact]) -> list[Fact]:
    """Keep those that are no looser than the heir's own, and let each outrank the heir's."""
    kept = []
    for fact in unheard:
        own = facts.current(fact.subject, fact.topic)
        if not loosens(fact.topic, fact.value, own):
            rank = (own.rank if own else Rank()).after_restriction(fact.time)
            kept.append(replace(fact, rank=rank))
    return kept


def _third_entry(person_id: str) -> str:
    """No other person's UUID is of version 5."""
    return str(uuid.uuid5(uuid.UUID(person_id), "merged both ways"))
