"""Weekly counts of how crossings and impostor trials turned out.

Triggers in migrations/003.sql keep the counts equal to the log, so no query here reads the log. In
those tables, the column `outcome` holds the result, and `walks` the count.
"""

from collections import Counter
from typing import Any, Literal, NamedTuple

from treadid.gallery.database import Database
from treadid.gallery.events import Check, CrossingResult, week_of

# The results of an impostor trial. It tries a member's crossing against another member's card, and
# against the gallery with that member left out.
Trial = Literal["other_card_passed", "other_card_refused", "left_out_named", "left_out_unknown"]


class Tally(NamedTuple):
    key: Any  # a Monday's date as text, or days since enrolment
    result: CrossingResult | Trial
    checked_by: Check | None
    simulated: bool
    crossings: int


class PersonTally(NamedTuple):
    id: str
    name: str
    crossings: Counter[tuple[CrossingResult | Trial, Check | None]]  # except the rejected ones


_MONDAY = "date(week * 86400, 'unixepoch')"
_TALLIED = "outcome, nullif(checked_by, ''), simulated, sum(walks) AS total"
_COLUMNS = "week, outcome, checked_by, simulated, walks"
_GROUPED = "outcome, checked_by, simulated HAVING total"
_TALLIES = {
    "week": f"""SELECT {_MONDAY}, {_TALLIED}
        FROM (SELECT {_COLUMNS} FROM tallies UNION ALL SELECT {_COLUMNS} FROM nameless_tallies)
        WHERE week >= ? GROUP BY week, {_GROUPED}""",
    "days_enrolled": f"""SELECT days_enrolled, {_TALLIED} FROM tallies
        WHERE week >= ? AND days_enrolled >= 0 GROUP BY days_enrolled, {_GROUPED}""",
}


class Tallies:
    """The counts. Each query starts from the week that includes `since`."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def by(self, key: Literal["week", "days_enrolled"], since: float) -> list[Tally]:
        """Return the counts for each week, or for each number of days since enrolment.

        The second covers only crossings that came with a card or were reviewed as a member's.
        """
        rows = self._db.rows(_TALLIES[key], week_of(since))
        return [Tally._make((*row[:3], bool(row[3]), row[4])) for row in rows]

    def add_trials(self, at: float, simulated: bool, trials: Counter[Trial]) -> None:
        rows = [(week_of(at), trial, "", simulated, count) for trial, count in trials.items()]
        self._put_nameless(rows, "walks + excluded.walks")

    def take_nameless_from(self, backup: Database) -> None:
        """Merge a backup's counts of trials and of forgotten people's crossings.

        No event holds these. They only grow, so the higher count stands.
        """
        rows = backup.rows(f"SELECT {_COLUMNS} FROM nameless_tallies")
        self._put_nameless(rows, "max(walks, excluded.walks)")

    def count_checked_people(self, since: float) -> int:
        """Return how many members have a crossing that a card or a review checked."""
        checked = "SELECT count(DISTINCT person) FROM person_tallies WHERE checked_by != ''"
        return self._db.value(f"{checked} AND week >= ?", week_of(since))

    def of_missed_people(self, since: float, fewest_misses: int) -> list[PersonTally]:
        """Return the counts of each person who was missed, misnamed or refused often enough."""
        rows = self._db.rows(
            """SELECT id, name, outcome, nullif(checked_by, ''), total FROM (
                   SELECT person, outcome, checked_by, sum(walks) AS total FROM person_tallies
                   WHERE week >= ?1 AND outcome NOT IN ('rejected', 'card_in_doubt')
                   AND person IN (
                       SELECT person FROM person_tallies
                       WHERE week >= ?1 AND outcome IN ('missed', 'misnamed', 'card_refused')
                       GROUP BY person HAVING sum(walks) >= ?2)
                   GROUP BY 1, 2, 3
               ) JOIN people ON number = person ORDER BY number""",
            week_of(since),
            fewest_misses,
        )
        people: dict[str, PersonTally] = {}
        for person_id, name, result, checked_by, count in rows:
            tally = people.setdefault(person_id, PersonTally(person_id, name, Counter()))
            tally.crossings[result, checked_by] = count
        return list(people.values())

    def _put_nameless(self, rows: list[Any], merged: str) -> None:
        """Insert counts. `merged` is the SQL for the new count where a row exists already."""
        insert = "INSERT INTO nameless_tallies VALUES (?, ?, ?, ?, ?)"
        with self._db.writing():
            self._db.run_many(f"{insert} ON CONFLICT DO UPDATE SET walks = {merged}", rows)
