"""Two entries of one person, which are merged on purpose, and two people of one name.

The `merged` fact says which entry goes into which. Each door then moves what it holds of the entry
itself, so that nothing is lost which the merging door had not heard of.
"""

import uuid
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from treadid.gallery.database import Database
from treadid.gallery.facts import Fact, Rank, loosens
from treadid.gallery.merge import Facts
from treadid.gallery.names import distinct_name
from treadid.gallery.records import Person, find_people, is_forgotten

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
