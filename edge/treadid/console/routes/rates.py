"""What the log says of the door's accuracy."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from typing import Any

from aiohttp import web
from pydantic import Field

from treadid.console import readiness
from treadid.console.endpoints import Call, Routes
from treadid.console.handling import Answer, Input, attachment
from treadid.console.readiness import Counts, Rate, Rates, Verdict
from treadid.console.spreadsheets import as_csv
from treadid.gallery.tallies import PersonTally, Tally

MAX_PEOPLE = 50
MEMBER_OUTCOMES = ("named", "misnamed", "missed", "rejected", "card_refused")

route = Routes()


class Span(Input):
    weeks: int = Field(default=8, ge=1, le=520)
    """This week included."""

    @property
    def monday(self) -> date:
        today = date.today()
        return today - timedelta(days=today.weekday(), weeks=self.weeks - 1)

    @property
    def since(self) -> float:
        return datetime.combine(self.monday, time.min).timestamp()


class Week(Answer):
    week: date
    """Its Monday."""
    rates: Rates


class OftenMissed(Answer):
    id: str
    person: str
    missed: Rate


class Readiness(Answer):
    verdict: Verdict
    """`ready` needs the rates that count at this door within their limits, on real walks."""
    since: date
    rates: Rates
    simulated: int
    """Simulated walks. They are left out, unless there are no others."""
    only_simulated: bool
    people: int
    """The members who have checked walks."""
    people_needed: int
    """The fewest whose trials could show the setting to hold."""
    strangers_needed: int
    """The fewest checked walks of strangers that could show the setting to hold."""
    weeks: list[Week]
    """Newest first."""
    enrol_again: list[OftenMissed]
    """At most 50, the clearest first."""


@route("GET", "readiness")
def judge_readiness(call: Call, query: Span) -> Readiness:
    """Whether the door is good enough to leave trial mode, with the rates behind that."""
    settings, tallies = call.service.settings, call.store.tallies
    limit_percent, two_factor = settings.recognition.stranger_percent, settings.door.two_factor
    with call.store.snapshot():
        by_week, people = tallies.by("week", query.since), tallies.count_checked_people(query.since)
        by_person = tallies.of_missed_people(query.since, readiness.MIN_MISSES)

    def rates_of(counts: Counts) -> Rates:
        return readiness.rates_of(counts, limit_percent, two_factor, people)

    walks = [tally for tally in by_week if tally.outcome in readiness.WALKS]
    only_simulated = bool(walks) and all(tally.simulated for tally in walks)
    weeks = _grouped(tally for tally in by_week if only_simulated or not tally.simulated)
    rates = rates_of(sum(weeks.values(), Counts()))
    return Readiness(
        verdict="too_little_evidence" if only_simulated else rates.verdict,
        since=query.monday,
        rates=rates,
        simulated=sum(tally.walks for tally in walks if tally.simulated),
        only_simulated=only_simulated,
        people=people,
        people_needed=readiness.people_to_show(limit_percent, two_factor),
        strangers_needed=readiness.walks_to_show(limit_percent),
        weeks=[Week(week=day, rates=rates_of(weeks[day])) for day in sorted(weeks, reverse=True)],
        enrol_again=_often_missed(by_person),
    )


@route("GET", "readiness/days.csv", gives=str, media="text/csv")
def export_by_days_enrolled(call: Call, query: Span) -> web.Response:
    """Members' checked walks by the days since their enrolment. It holds no name and no date."""
    rows: dict[tuple[int, str, bool], Counter[str]] = defaultdict(Counter)
    for tally in call.store.tallies.by("days_enrolled", query.since):
        if tally.outcome in MEMBER_OUTCOMES:
            key = tally.key, tally.checked_by or "card", tally.simulated
            rows[key][tally.outcome] += tally.walks
    header = ("days_since_enrolment", "checked_by", "simulated", *MEMBER_OUTCOMES)
    lines = [(*key, *(rows[key][outcome] for outcome in MEMBER_OUTCOMES)) for key in sorted(rows)]
    headers = attachment("treadid-by-days-enrolled.csv")
    return web.Response(text=as_csv([header, *lines]), content_type="text/csv", headers=headers)


def _grouped(tallies: Iterable[Tally]) -> dict[Any, Counts]:
    groups: dict[Any, Counts] = defaultdict(Counts)
    for tally in tallies:
        groups[tally.key][tally.outcome, tally.checked_by] += tally.walks
    return groups


def _often_missed(by_person: Iterable[PersonTally]) -> list[OftenMissed]:
    found = [
        OftenMissed(id=person_id, person=name, missed=missed)
        for person_id, name, counts in by_person
        if (missed := readiness.often_missed(counts))
    ]
    return sorted(found, key=lambda each: -each.missed.low_percent)[:MAX_PEOPLE]
