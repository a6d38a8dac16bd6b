"""The one way in which facts enter a gallery: from an operator, a list, a site or a backup.

A fact that outranks the one in its slot replaces it, and the tables that are kept for quick
reading, such as `people` and `cards`, are updated to match.

Some facts have consequences: withdrawing consent removes every pass, and a `merged` fact moves a
person's duplicate entry into their other entry, its "heir". Each door works out the consequences
for itself, so they also cover passes and cards that the first door had never seen.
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
from treadid.gallery.embeddings import drop_embeddings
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

GALLERY = "gallery"  # the subject of facts about the gallery as a whole
_ENDINGS = ("forgotten", "merged")  # the only topics that a forgotten UUID can gain facts on

# The topics on which the stricter value stands when two entries are merged.
_RESTRICTIONS = ("barred", "suspended", "last_day", "entry", "consent")


class Facts(FactTable):
    """The gallery's facts: drafting new ones, and merging them in."""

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
        """Return a new fact that outranks the standing one, and `above` too. Nothing is stored.

        A `routine` fact comes from a list or from the door itself. It loses to any change by an
        operator that this door has not heard of yet.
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
        """Draft a routine fact as the door's own, even if an operator's act led to it."""
        return replace(self.draft(subject, topic, value, routine=True), via="door")

    def change(self, subject: str, **values: Any) -> None:
        """Store an operator's changes to one subject. Each keyword is a topic."""
        with self._db.writing():
            self._clock.note()
            self.merge([self.draft(subject, topic, value) for topic, value in values.items()])

    def merge(self, facts: Iterable[Fact], unsent: bool = True) -> None:
        """Store each fact that outranks the one in its slot. A new person's must include a name.

        `unsent` marks them to be sent to the site. After another gallery's facts, call `settle`.
        """
        by_person: dict[str, list[Fact]] = defaultdict(list)
        with self._db.writing():
            for fact in facts:
                if fact.kind in PERSON_TOPICS:
                    by_person[fact.subject].append(fact)
                elif fact.kind not in OTHER_TOPICS:
                    raise GalleryError("a newer treadid made that change. Upgrade this device")
                elif fact.topic in _ENDINGS or not is_forgotten(self._db, fact.subject):
                    self._take(NOBODY, fact, unsent)
            for person_id, theirs in by_person.items():
                self._merge_person(person_id, theirs, unsent)

    def merge_entries(self, duplicate: Person, person: Person) -> None:
        """Move a duplicate entry into a person's own, inside the caller's transaction.

        On each of the `_RESTRICTIONS` the stricter value stands. The `merged` fact lists the ranks
        that were compared (as `heard`), so that another door can tell which of the duplicate's
        restrictions this one did not know of.
        """
        heard, taken = {}, {}
        for topic in (*_RESTRICTIONS, "member_id"):
            theirs, own = self.current(duplicate.id, topic), self.current(person.id, topic)
            if theirs is None:
                continue
            heard[topic] = theirs.rank
            is_unset = own is None or (topic == "member_id" and own.value is None)
            is_as_strict = topic in _RESTRICTIONS and not loosens(topic, theirs.value, own)
            if is_unset or is_as_strict:
                # If only lists have set this topic, a later list may still change it.
                by_lists = not (theirs.by_operator or (own and own.by_operator))
                draft = self.draft(person.id, topic, theirs.value, routine=by_lists)
                taken[topic] = replace(draft, via=theirs.via) if by_lists else draft
        entry = taken["entry"].value if "entry" in taken else person.entry
        if False in (duplicate.agreed, person.agreed):
            taken["entry"] = self.draft(person.id, "entry", "card_only")
        elif entry == "learning" and duplicate.enrolled_passes + person.enrolled_passes:
            taken["entry"] = self.draft_as_door(person.id, "entry", "walk")
        self.merge(taken.values())
        self.change(duplicate.id, merged={"into": person.id, "heard": heard})
        self._absorb(duplicate.id)

    def settle(self, keepers: Collection[str] = ()) -> None:
        """Finish merging another gallery's facts: absorb duplicate entries, and rename namesakes.

        Of people who now share a name, one of `keepers` keeps it, or else the first to be added.
        """
        waiting = self._db.rows("SELECT id FROM merged WHERE id IN (SELECT id FROM people)")
        self._db.in_slices(waiting, lambda row: self._absorb(*row))

        def rename_namesakes(key: str) -> None:
            namesakes = find_people(self._db, "name_key = ? ORDER BY added, id", key)
            namesakes.sort(key=lambda person: person.id not in keepers)
            self.merge(
                self.draft_as_door(person.id, "name", distinct_name(person.name, person.id[:8]))
                for person in namesakes[1:]
            )

        clashes = self._db.rows("SELECT name_key FROM people GROUP BY name_key HAVING count(*) > 1")
        self._db.in_slices(clashes, lambda row: rename_namesakes(*row))

    def _merge_person(self, person_id: str, facts: list[Fact], unsent: bool) -> None:
        db, owner = self._db, self.owner(person_id)
        if is_new := owner is None:
            if is_forgotten(db, person_id) or all(fact.topic != "name" for fact in facts):
                return
            key = new_key()
            added = "INSERT INTO people (id, key) VALUES (?, ?) RETURNING number"
            owner = Owner(db.value(added, person_id, key), key)
        # Passes go last, because the consent decides whether they may come in.
        facts.sort(key=lambda fact: fact.kind == "pass:")
        taken = [fact for fact in facts if self._take(owner, fact, unsent, is_new)]
        # The use of a card alters no decision, so it does not raise the revision.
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
            self._db.after_commit(ledger.publish_or_warn)
        self.put(owner, fact, in_ledger, unsent)
        self._apply(owner, fact, earlier)
        return True

    def _refusal(self, owner: Owner, fact: Fact) -> Fact | None:
        """If a pass or a card may not come in, return a removal to store in its place."""
        if fact.kind == "pass:" and fact.value:
            read_header(fact.steps or b"")  # raises if a newer treadid stored the steps
            if self._db.value("SELECT NOT consent FROM people WHERE number = ?", owner.number):
                return _removal(fact, self.current(fact.subject, "consent") or fact)
        # Release 0.2 noted a removed card by its id alone.
        card = fact.value if fact.kind == "card:" else None
        forgetting = self.current(card["id"], "forgotten") if card else None
        return _removal(fact, forgetting) if forgetting else None

    def _apply(self, owner: Owner, fact: Fact, earlier: Fact | None) -> None:
        """Update the tables for quick reading, and carry out a fact's consequences."""
        db, value = self._db, fact.value
        match fact.kind:
            case "name":
                self._update(
                    owner, name=value, name_key=name_key(value), search_key=search_key(value)
                )
            case "consent" if not value:
                self._update(owner, consent=False)
                self._erase_passes(owner, fact, had_agreed=bool(earlier and earlier.value))
            case "pass:":
                self._count_pass(owner, fact.value, earlier and earlier.value)
            case "card:":
                added = value or {"id": None, "added_at": None}
                self._update_card(owner, fact.item, rank=fact.rank.pack(), **added)
                self._remove_from_others(fact.item)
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
        """Keep a person's counts of passes right, and drop their cached embeddings."""
        for fields, change in ((added, +1), (removed, -1)):
            if fields and not is_displaced(fields):
                self._db.run(
                    """UPDATE people SET passes = passes + ?, enrolled_passes = enrolled_passes + ?
                       WHERE number = ?""",
                    *(change, change * (fields["origin"] == "enrolled"), owner.number),
                )
                drop_embeddings(self._db, owner.number)

    def _erase_passes(self, owner: Owner, withdrawal: Fact, had_agreed: bool) -> None:
        if (passes := self.passes_of(withdrawal.subject)) or had_agreed:
            self.merge(_removal(stored.fact, withdrawal) for stored in passes)
            erasure.erase_gait(self._db, owner.number)

    def _remove_from_others(self, digest: str) -> None:
        """Take a card from anyone who was given it before its latest removal from someone else.

        That happens when a door gives out the card while out of contact with the door that removes
        it.
        """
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
        """Erase whatever a forgotten UUID stood for: a person, an account, or a card of 0.2.

        A person's cards, name and ID leave marks, so that a reader or a list cannot bring them
        back.
        """
        db, subject = self._db, fact.subject
        person = get_person(db, subject)
        theirs = "SELECT digest FROM cards JOIN people ON number = person WHERE people.id = ?"
        cards = db.rows(theirs, subject)
        self._erase(subject)
        self.merge(replace(fact, subject=card_mark(digest)) for (digest,) in cards)
        if person and self.current(GALLERY, "takes_lists"):
            marks = list_marks(db, "forgotten", person.name, person.member_id)
            self.merge(replace(fact, subject=mark) for mark in marks)
        elif db.run("DELETE FROM accounts WHERE id = ?", subject):
            for topic in ("account", "role", "password"):
                if stored := self.in_slot(NOBODY, replace(fact, topic=topic).slot):
                    self.delete(stored)
        elif fact.via == "upgrade":  # the UUID may be a card's id: see `_refusal`
            held = "SELECT people.id, digest FROM cards JOIN people ON number = person"
            for person_id, digest in db.rows(f"{held} WHERE cards.id = ?", subject):
                if card := self.current(person_id, f"card:{digest}"):
                    self.merge([_removal(card, fact)])

    def _erase(self, subject: str, heir: Owner | None = None) -> None:
        """List a UUID as forgotten, so that it takes no more facts, and erase its person if any."""
        db = self._db
        db.run("INSERT OR IGNORE INTO forgotten VALUES (?, ?)", subject, db.next_revision())
        db.after_commit(ledger.publish_or_warn)
        if owner := self.owner(subject):
            erasure.erase_person(db, owner, heir)

    def _absorb(self, duplicate_id: str) -> None:
        """Move an entry into its heir. If the heir has not arrived yet, the entry waits for it."""
        heir_id, merged = heir_of(self._db, duplicate_id), self.current(duplicate_id, "merged")
        if merged is None or self.owner(duplicate_id) is None:
            return
        if is_forgotten(self._db, heir_id):
            self.merge([replace(merged, topic="forgotten", value=True)])
            return
        theirs = [self.with_steps(stored) for stored in self.about(duplicate_id)]
        moved = [replace(fact, subject=heir_id) for fact in theirs]
        if uuid.UUID(heir_id).version == 5 and self.owner(heir_id) is None:
            # The heir is a third entry (see `heir_of`), which starts as a copy of this one.
            self.merge(fact for fact in moved if not fact.item)
        if heir := self.owner(heir_id):
            unheard = [fact for fact in moved if _is_unheard(fact, merged.value["heard"])]
            self._erase(duplicate_id, heir)
            self.merge([*self._as_restrictions(unheard), *(fact for fact in moved if fact.item)])

    def _as_restrictions(self, unheard: list[Fact]) -> list[Fact]:
        """Return those facts that are no looser than the heir's own, ranked to replace them."""
        kept = []
        for fact in unheard:
            own = self.current(fact.subject, fact.topic)
            if not loosens(fact.topic, fact.value, own):
                rank = (own.rank if own else Rank()).after_restriction(fact.time)
                kept.append(replace(fact, rank=rank))
        return kept

    def _update(self, owner: Owner, **columns: object) -> None:
        changes = ", ".join(f"{name} = ?" for name in columns)
        self._db.run(
            f"UPDATE people SET {changes} WHERE number = ?", *columns.values(), owner.number
        )

    def _update_card(self, owner: Owner, digest: str, **columns: object) -> None:
        self._db.upsert("cards", {"person": owner.number, "digest": digest}, columns)

    def _update_account(self, account_id: str, **columns: object) -> None:
        self._db.upsert("accounts", {"id": account_id}, columns)


def heir_of(db: Database, person_id: str) -> str:
    """Return the UUID of the entry that this one was merged into, or else its own.

    Two doors that were out of contact may have merged two entries in opposite directions. Both then
    go into a third entry, whose UUID every door works out alike.
    """
    chain = [person_id]
    while heir := db.value("SELECT heir FROM merged WHERE id = ?", chain[-1]):
        if heir in chain:
            heir = _third_entry(min(chain[chain.index(heir) :]))
        chain.append(heir)
    return chain[-1]


def _removal(added: Fact, cause: Fact) -> Fact:
    """Return the fact that removes a card or a pass, with the time and author of its `cause`."""
    # A removal loosens nothing, but this is the smallest rise in rank that an operator's change
    # has.
    rank = added.rank.after_loosening(cause.time)
    return Fact(added.subject, added.topic, None, rank, cause.time, cause.author, cause.via)


def _is_unheard(fact: Fact, heard: dict[str, Any]) -> bool:
    """Say whether a fact is a restriction that the door which merged the entries did not have."""
    return fact.topic in _RESTRICTIONS and fact.rank > Rank(*heard.get(fact.topic, ()))


def _third_entry(person_id: str) -> str:
    """Return a UUID for the heir of entries that were merged both ways.

    It is of version 5, which no other person's is. `Facts._absorb` recognises it by that.
    """
    return str(uuid.uuid5(uuid.UUID(person_id), "merged both ways"))
