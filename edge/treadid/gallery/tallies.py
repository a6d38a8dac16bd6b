"""Counts of walks and of impostor trials. The log is never read for them: see migration 003."""

from collections import Counter
from typing import Any, Literal, NamedTuple

from treadid.gallery.database import Database
from treadid.gallery.events import Check, CrossingResult, week_of

# A member's crossing, tried against another member's card and against a gallery without them.
Trial = Literal["other_card_passed", "other_card_refused", "left_out_named", "left_out_unknown"]


class Tally(NamedTuple):
    key: Any  # a Monday's date as text, or days since enrolment
    outcome: CrossingResult | Trial
    checked_by: Check | None
    simulated: bool
    walks: int


class PersonTally(NamedTuple):
    id: str
    name: str
    walks: Counter[tuple[CrossingResult | Trial, Check | None]]  # but for rejected ones


MONDAY = "date(week * 86400, 'unixepoch')"
TALLIED = "outcome, nullif(checked_by, ''), simulated, sum(walks) AS total"
COLUMNS = "week, outcome, checked_by, simulated, walks"
GROUPED = "outcome, checked_by, simulated HAVING total"
TALLIES = {
    "week": f"""SELECT {MONDAY}, {TALLIED}
        FROM (SELECT {COLUMNS} FROM tallies UNION ALL SELECT {COLUMNS} FROM nameless_tallies)
        WHERE week >= ? GROUP BY week, {GROUPED}""",
    "days_enrolled": f"""SELECT days_enrolled, {TALLIED} FROM tallies
        WHERE week >= ? AND days_enrolled >= 0 GROUP BY days_enrolled, {GROUPED}""",
}


class Tallies:
    """Each count begins with the week that holds `since`."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def by(self, key: Literal["week", "days_enrolled"], since: float) -> list[Tally]:
        """By days, only the walks count that came with a card or were put down to a member."""
        rows = self._db.rows(TALLIES[key], week_of(since))
        return [Tally._make((*row[:3], bool(row[3]), row[4])) for row in rows]

    def add_trials(self, at: float, simulated: bool, trials: Counter[Trial]) -> None:
        rows = [(week_of(at), trial, "", simulated, count) for trial, count in trials.items()]
        self._put_nameless(rows, "walks + excluded.walks")

    def take_nameless_from(self, backup: Database) -> None:
        """Counts only grow, so the higher is the later."""
        rows = backup.rows(f"SELECT {COLUMNS} FROM nameless_tallies")
        self._put_nameless(rows, "max(walks, excluded.walks)")

    def count_checked_people(self, since: float) -> int:
        """Return how many members have a walk that a card or a review checked."""
        checked = "SELECT count(DISTINCT person) FROM person_tallies WHERE checked_by != ''"
        return self._db.value(f"{checked} AND week >= ?", week_of(since))

    def of_missed_people(self, since: float, fewest_misses: int) -> list[PersonTally]:
        """Return the counts of those who were missed, misnamed or refused at least so often."""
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
        for person_id, name, outcome, checked_by, walks in rows:
            tally = people.setdefault(person_id, PersonTally(person_id, name, Counter()))
            tally.walks[outcome, checked_by] = walks
        return list(people.values())

    def _put_nameless(self, rows: list[Any], merged: str) -> None:
        insert = "INSERT INTO nameless_tallies VALUES (?, ?, ?, ?, ?)"
        with self._db.writing():
            self._db.run_many(f"{insert} ON CONFLICT DO UPDATE SET walks = {merged}", rows)
