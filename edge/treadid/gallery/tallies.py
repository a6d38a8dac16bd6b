"""Counts of walks. Migration 003 keeps them equal to the log, which is never read for them."""

from collections import Counter
from typing import Any, Literal, NamedTuple

from treadid.gallery.database import Database
from treadid.gallery.event_queries import Check, Outcome, week_of


class Tally(NamedTuple):
    key: Any  # a Monday's date as text, or days since enrolment
    outcome: Outcome
    checked_by: Check | None
    simulated: bool
    walks: int


class PersonTally(NamedTuple):
    id: str
    name: str
    walks: Counter[tuple[Outcome, Check | None]]  # but for rejected ones


MONDAY = "date(week * 86400, 'unixepoch')"
TALLIED = "outcome, nullif(checked_by, ''), simulated, sum(walks) AS total FROM tallies"
GROUPED = "outcome, checked_by, simulated HAVING total"
TALLIES = {
    "week": f"SELECT {MONDAY}, {TALLIED} WHERE week >= ? GROUP BY week, {GROUPED}",
    "days_enrolled": f"""SELECT days_enrolled, {TALLIED}
        WHERE week >= ? AND days_enrolled >= 0 GROUP BY days_enrolled, {GROUPED}""",
}


class Tallies:
    """Each count begins with the week that holds `since`."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def by(self, key: Literal["week", "days_enrolled"], since: float) -> list[Tally]:
        """By days, only members' checked walks count."""
        rows = self._db.rows(TALLIES[key], week_of(since))
        return [Tally._make((*row[:3], bool(row[3]), row[4])) for row in rows]

    def of_missed_people(self, since: float, fewest_misses: int) -> list[PersonTally]:
        """Return the counts of those who were missed or misnamed at least so often."""
        rows = self._db.rows(
            """SELECT id, name, outcome, nullif(checked_by, ''), total FROM (
                   SELECT person, outcome, checked_by, sum(walks) AS total FROM person_tallies
                   WHERE week >= ?1 AND outcome != 'rejected' AND person IN (
                       SELECT person FROM person_tallies
                       WHERE week >= ?1 AND outcome IN ('missed', 'misnamed')
                       GROUP BY person HAVING sum(walks) >= ?2)
                   GROUP BY 1, 2, 3
               ) JOIN people ON number = person ORDER BY number""",
            week_of(since),
            fewest_misses,
        )
        people: dict[str, PersonTally] = {}
        for person_id, name, outcome, checked_by, walks in rows:
            tally = people.setdefault(person_id, PersonTally(person_id, name, Counter()))
            tally.walks[outcome, checked_by] = walks
        return list(people.values())
