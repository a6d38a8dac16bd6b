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
MEMBER_OUTCOMES = ("named", "misnamed", "missed", "rejected")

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
    """`ready` needs all three intervals within their limits, and no simulated walk."""
    since: date
    rates: Rates
    simulated: int
    strangers_needed: int
    """The fewest checked walks of strangers that could show the setting to hold."""
    weeks: list[Week]
    """Newest first."""
    enrol_again: list[OftenMissed]
    """At most 50, the clearest first."""


@route("GET", "readiness")
def judge_readiness(call: Call, query: Span) -> Readiness:
    """Whether the door is good enough to leave trial mode, with the rates behind that."""
    limit_percent = call.service.settings.recognition.stranger_percent
    with call.store.snapshot():
        by_week = call.store.tallies.by("week", query.since)
        by_person = call.store.tallies.of_missed_people(query.since, readiness.MIN_MISSES)
    weeks = _grouped(by_week)
    rates = readiness.rates_of(sum(weeks.values(), Counts()), limit_percent)
    simulated = sum(tally.walks for tally in by_week if tally.simulated)
    return Readiness(
        verdict="too_little_evidence" if simulated and rates.verdict == "ready" else rates.verdict,
        since=query.monday,
        rates=rates,
        simulated=simulated,
        strangers_needed=readiness.walks_to_show(limit_percent),
        weeks=[
            Week(week=monday, rates=readiness.rates_of(weeks[monday], limit_percent))
            for monday in sorted(weeks, reverse=True)
        ],
        enrol_again=_often_missed(by_person),
    )


@route("GET", "readiness/days.csv", gives=str, media="text/csv")
def export_by_days_enrolled(call: Call, query: Span) -> web.Response:
    """Members' checked walks by the days since their enrolment. It holds no name and no date."""
    rows: dict[tuple[int, str | None, bool], Counter[str]] = defaultdict(Counter)
    for tally in call.store.tallies.by("days_enrolled", query.since):
        rows[tally.key, tally.checked_by, tally.simulated][tally.outcome] += tally.walks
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
