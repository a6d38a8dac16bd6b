"""Keeping facts in the `facts` table, each sealed with the key of the person whom it is about."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from treadid.gallery.database import Database
from treadid.gallery.facts import OTHER_TOPICS, Fact, kind_of, slot_of
from treadid.gallery.sealing import seal, unseal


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
