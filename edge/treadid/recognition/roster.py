"""A person's passes as embedded steps, which the gallery caches and the scorer is fitted to.

Everyone enrolled, in memory, with the scorers that were fitted to them.

A fit takes too long for a walker to wait for. So when people change, the roster keeps its fit:
their old templates are passed over, and their new ones are searched in a small table beside the
large one. `refitted` then starts afresh.
"""

import copy
import hashlib
import struct
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

import numpy as np

from treadid.errors import ModelError
from treadid.gait.step import Pass
from treadid.gallery.clock import DAY_S
from treadid.gallery.people import StoredPass
from treadid.gallery.templates import TemplateEntry
from treadid.model.metadata import Preprocessing
from treadid.model.runtime import Model
from treadid.recognition.passes import PACE_RATIO, crossings_of, stance_s
from treadid.recognition.probes import aligned, crossing_probe
from treadid.scoring.embeddings import (
    COVERAGES,
    SIDE,
    EmbeddedSteps,
    Probe,
    embedded_steps,
    step_type,
    used_by,
)
from treadid.scoring.scorer import Scorer, rate_for_each
from treadid.scoring.templates import Templates

# Part of the stamp, so that steps which were cached in another form are embedded again.
CACHE_FORMAT = 3
MOST_WAYS = 4  # of walking: the newest have templates of their own
CONFIRMED_SHARE = 0.5  # confirmed passes count for at most this much of the enrolled ones
_HEADER = struct.Struct("<fBB")


class Member(NamedTuple):
    log_weight: float  # puts members in an order that every door agrees on
    usual_coverage: int  # the fullest that half of their enrolled steps have
    least_coverage: int  # that all their steps have
    steps: EmbeddedSteps

    @classmethod
    def from_bytes(cls, packed: bytes, width: int) -> "Member":
        steps = np.frombuffer(packed, step_type(width), offset=_HEADER.size)
        return cls._make((*_HEADER.unpack_from(packed), steps))

    def to_bytes(self) -> bytes:
        return _HEADER.pack(*self[:3]) + self.steps.tobytes()

    def steps_with(self, coverage: int) -> EmbeddedSteps:
        if self.least_coverage & coverage == coverage:
            return self.steps
        return self.steps[self.steps["coverage"] & coverage == coverage]


class _Crossing(NamedTuple):
    probe: Probe
    day: float
    way: int  # from 1; 0 for a confirmed pass, which must not start a way of its own


def stamp_of(model: Model) -> str:
    return hashlib.sha256(f"{model.hash} {CACHE_FORMAT}".encode()).hexdigest()


def member_of(model: Model, passes: Sequence[StoredPass]) -> Member | None:
    """Embed a person's passes, oldest first. None if the model can use no enrolled one."""
    crossings = _crossings(model, passes)
    if not (ways := max((crossing.way for crossing in crossings), default=0)):
        return None
    # Crossings whose sides are known come first, for the others to be aligned with.
    crossings.sort(key=lambda crossing: (not crossing.probe.coverage & SIDE, not crossing.way))
    so_far, records = None, []
    for probe, day, way in crossings:
        probe = aligned(probe, so_far) if so_far else probe
        so_far = so_far.joined(probe) if so_far else probe
        records.append(steps_of(probe, day, max(way - max(ways - MOST_WAYS, 0), 0)))
    steps = np.concatenate(records)
    enrolled = np.repeat([crossing.way > 0 for crossing in crossings], list(map(len, records)))
    shares, coverages = steps["share"], steps["coverage"]
    own = shares[enrolled].sum()
    shares[~enrolled] *= CONFIRMED_SHARE * own / max(shares[~enrolled].sum(), CONFIRMED_SHARE * own)
    usual = max(c for c in COVERAGES if 2 * shares[enrolled & (coverages & c == c)].sum() >= own)
    least = reduce(and_, coverages.tolist())
    return Member(float(steps["log_weight"][enrolled].mean()), usual, least, steps)


def steps_of(probe: Probe, day: float = 0, way: int = 0) -> EmbeddedSteps:
    steps = embedded_steps(probe.embeddings, np.array(probe.feet))
    steps["share"] = probe.shares
    steps["log_weight"], steps["weight_error"] = probe.log_weight, probe.weight_error
    steps["coverage"], steps["day"], steps["way"] = probe.coverage, day, way
    return steps


def _crossings(model: Model, passes: Sequence[StoredPass]) -> list[_Crossing]:
    """A way of walking is the crossings of one enrolment at one pace."""
    crossings, way = [], 0
    batches = defaultdict(list)
    for some in passes:
        if some.origin != "candidate":
            batches[some.batch, some.origin].append(some)
    for stored in batches.values():
        first, slowest_s = stored[0], 0.0
        for walk in sorted(crossings_of(some.walk for some in stored), key=stance_s):
            if (probe := crossing_probe(model, walk)) is None:
                continue
            if enrolled := first.origin == "enrolled":
                way += stance_s(walk) > PACE_RATIO * slowest_s
                slowest_s = stance_s(walk)
            crossings.append(_Crossing(probe, first.time / DAY_S, way * enrolled))
    return crossings


# Templates are found by gait, and weight is then added, so some more are scored than are asked for.
SHORTLIST_ROWS_A_PERSON = 4
# Two people whom a fit has not met seem more alike than a stranger and a member do. So until the
# next fit, those who changed are held to this share of the stranger rate.
UNFITTED_SHARE = 0.05


class _Table(NamedTuple):
    """The templates of people who share one coverage with a probe."""

    scorer: Scorer
    templates: Templates
    ids: list[str]  # whose each row is
    rate_share: float


class Hit(NamedTuple):
    entry: TemplateEntry
    score: float  # of their best row
    table: _Table
    rows: list[tuple[float, int]]  # with their scores

    def threshold(self, probe: Probe, stranger_percent: float, people: int) -> float:
        """Return what `score` must reach, if strangers are tried against this many people.

        Each row has a threshold of its own, and it is enough that one row reaches it.
        """
        scorer, templates, _, rate_share = self.table
        rate = rate_share * rate_for_each(stranger_percent, people)
        return min(
            scorer.threshold(templates, row, probe, rate) + (self.score - score)
            for score, row in self.rows
        )


class _Scorers(dict[int, Scorer]):
    """Some members' scorer for each coverage, fitted when it is first asked for."""

    def __init__(self, model: Model, members: Iterable[Member], today: int) -> None:
        self._model, self._members, self.today = model, list(members), today

    def __missing__(self, coverage: int) -> Scorer:
        covered = [m for m in self._members if m.usual_coverage & coverage == coverage]
        covered.sort(key=lambda member: member.log_weight)
        scorer = self[coverage] = self._fit(coverage, [m.steps_with(coverage) for m in covered])
        return scorer

    def for_newcomers(self, coverage: int, people: Sequence[EmbeddedSteps]) -> Scorer:
        """A fit to nobody does not know the site's centre, about which alone people differ."""
        return self[coverage] if self[coverage].people else self._fit(coverage, people)

    def _fit(self, coverage: int, people: Sequence[EmbeddedSteps]) -> Scorer:
        return Scorer(self._model.info, self._model.step_values, coverage, people, self.today)


class _Tables(dict[int, list[_Table]]):
    """Some members' tables for probes of each coverage, made when they are first asked for."""

    def __init__(
        self, scorers: _Scorers, members: dict[str, Member], rate_share: float = 1
    ) -> None:
        self._scorers, self.members, self._rate_share = scorers, members, rate_share

    def __missing__(self, coverage: int) -> list[_Table]:
        groups: dict[int, list[str]] = {}
        for person_id, member in self.members.items():
            groups.setdefault(member.usual_coverage & coverage, []).append(person_id)
        tables = []
        for shared, ids in groups.items():
            people = [self.members[id_].steps_with(shared) for id_ in ids]
            scorer = self._scorers.for_newcomers(shared, people)
            templates = scorer.templates(people)
            row_ids = [ids[number] for number in templates.person.tolist()]
            tables.append(_Table(scorer, templates, row_ids, self._rate_share))
        self[coverage] = tables
        return tables


class Roster:
    """One state of the gallery. It never changes, so threads share it without a lock."""

    def __init__(self, model: Model, today: int = 0) -> None:
        if model.info.preprocessing != Preprocessing():
            raise ModelError(
                f"the model needs other preprocessing ({model.info.preprocessing}) than a door's. "
                "Train it again on a dataset that `treadid dataset` made with its defaults."
            )
        self.model, self.stamp = model, stamp_of(model)
        self.waiting: dict[str, TemplateEntry] = {}  # to be embedded
        self._used = used_by(model.info)
        self._people: dict[str, TemplateEntry] = {}
        self._members: dict[str, Member] = {}
        self._start_afresh(today)

    def __len__(self) -> int:
        return len(self._people)

    @property
    def fitted_on(self) -> int:
        """The day of the fit, from 1970."""
        return self._scorers.today

    @property
    def ids(self) -> Iterable[str]:
        return self._people.keys()

    def get(self, person_id: str) -> TemplateEntry | None:
        return self._people.get(person_id)

    def log_weight_of(self, person_id: str) -> float | None:
        """Return the log of what someone weighed in their enrolled passes, if they have any."""
        return member.log_weight if (member := self._members.get(person_id)) else None

    def scorer(self, coverage: int) -> Scorer:
        return self._scorers[coverage & self._used]

    def updated(self, entries: Iterable[TemplateEntry], forgotten: Iterable[str] = ()) -> "Roster":
        """An empty vector is someone with no pass to go by, and None someone not yet embedded."""
        later, changed = copy.copy(self), set()
        people, waiting = later._people, later.waiting = dict(self._people), dict(self.waiting)
        members = later._members = dict(self._members)
        news = {entry.id: entry for entry in entries} | dict.fromkeys(forgotten)
        for person_id, entry in news.items():
            earlier = people.pop(person_id, None)
            waiting.pop(person_id, None)
            if entry and entry.vector != b"":
                people[person_id] = entry
            if entry and entry.vector is None:
                waiting[person_id] = entry
            if (vector := entry and entry.vector) and not (earlier and earlier.vector == vector):
                members[person_id] = Member.from_bytes(vector, self.model.step_values)
                changed.add(person_id)
            elif not vector and person_id in members:
                del members[person_id]
                changed.add(person_id)
        if changed:
            later.changed = self.changed | changed
            recent = {id_: members[id_] for id_ in later.changed if id_ in members}
            later._recent = _Tables(self._scorers, recent, UNFITTED_SHARE)
            later._stale = len(later.changed & self._fitted.members.keys())
        return later

    def refitted(self, today: int) -> "Roster":
        """Return the same people under scorers that hold nothing of those who have gone."""
        later = copy.copy(self)
        later._start_afresh(today)
        return later

    def prepare(self) -> None:
        """Fit and index for every kind of floor, so that no walk need wait for it."""
        for coverage in {coverage & self._used for coverage in COVERAGES}:
            self._scorers[coverage].prepare()
            for table in self._fitted[coverage]:
                table.scorer.prepare()
                table.templates.prepare()

    def search(self, probe: Probe, count: int) -> list[Hit]:
        """Return the closest people, best first."""
        coverage = probe.coverage & self._used
        hits = []
        for table in self._fitted[coverage]:
            hits += self._closest(table, probe, count + self._stale, self.changed)
        for table in self._recent[coverage]:
            hits += self._closest(table, probe, count, frozenset())
        hits.sort(key=lambda hit: -hit.score)
        return hits[:count]

    def closest_to(self, walk: Sequence[Pass], count: int) -> list[Hit]:
        """As `search`, for a whole crossing."""
        probe = crossing_probe(self.model, walk)
        return self.search(probe, count) if probe else []

    def score(self, probe: Probe, person_id: str) -> Hit | None:
        """Return one person's score, if they have a template."""
        tables = self._recent if person_id in self.changed else self._fitted
        for table in tables[probe.coverage & self._used]:
            if rows := [row for row, id_ in enumerate(table.ids) if id_ == person_id]:
                scores = table.templates.score(probe, np.array(rows)).tolist()
                scored = list(zip(scores, rows, strict=True))
                return Hit(self._people[person_id], max(scores), table, scored)
        return None

    def _closest(self, table: _Table, probe: Probe, count: int, gone: frozenset[str]) -> list[Hit]:
        wanted = count * max(SHORTLIST_ROWS_A_PERSON, table.templates.most_rows)
        rows, scores = table.templates.search(probe, wanted)
        hits: dict[str, Hit] = {}
        for score, row in sorted(zip(scores.tolist(), rows.tolist(), strict=True), reverse=True):
            if (person_id := table.ids[row]) in hits:
                hits[person_id].rows.append((score, row))
            elif len(hits) < count and person_id not in gone:
                hits[person_id] = Hit(self._people[person_id], score, table, [(score, row)])
        return list(hits.values())

    def _start_afresh(self, today: int) -> None:
        self._scorers = _Scorers(self.model, self._members.values(), today)
        self._fitted = _Tables(self._scorers, self._members)
        self._recent = _Tables(self._scorers, {})
        self.changed: frozenset[str] = frozenset()  # the people whose steps changed since the fit
        self._stale = 0  # how many of them the large tables still hold
