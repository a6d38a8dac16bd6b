"""The roster: everyone who is enrolled, in memory, ready to be searched with a probe.

Each person's stored passes are embedded once, into a `Member`, which the gallery caches. The roster
fits a scorer to the members and makes their templates. It does so once for each coverage, because
a probe and a template can be compared only by what both of their floors measured.

A fit takes too long for a walker to wait for. So when people change, the roster keeps its fit. It
skips their old templates, and searches their new ones in a small table beside the large one, until
`Roster.refitted` starts afresh.
"""

import copy
import hashlib
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

import numpy as np

from treadid.errors import ModelError
from treadid.gait.step import Pass
from treadid.gallery.clock import DAY_S
from treadid.gallery.embeddings import PersonEntry
from treadid.gallery.people import StoredPass
from treadid.model.metadata import Preprocessing
from treadid.model.runtime import Model
from treadid.recognition.passes import PACE_RATIO, crossings_of, stance_s
from treadid.recognition.probes import aligned, crossing_probe
from treadid.scoring.embeddings import (
    COVERAGES,
    SIDE,
    EmbeddedSteps,
    Probe,
    coverage_used_by,
    step_type,
)
from treadid.scoring.scorer import Scorer, rate_per_comparison
from treadid.scoring.templates import Templates

# A search ranks templates by gait alone, and body weight may then reorder them. So it scores this
# many templates for each person who is asked for.
SHORTLIST_ROWS_A_PERSON = 4
# For people who changed since the fit, the stranger rate is multiplied by this. A stranger scores
# higher against someone whom the fit has not seen than against someone whom it has.
_UNFITTED_FACTOR = 0.05

# Raise this when `Member.to_bytes` changes, so that everyone's cached steps are embedded again.
CACHE_FORMAT = 3
_CACHE_HEADER = struct.Struct("<fBB")
MOST_WAYS = 4  # a person's newest ways of walking that have templates of their own
# A confirmed pass is one that the door learnt after enrolment, from a crossing that matched the
# person's card or that an operator vouched for (`learning.py`). Together they count for at most
# this share of the enrolled passes, so that they cannot turn a template into someone else's.
_CONFIRMED_SHARE = 0.5


class _Table(NamedTuple):
    """The templates of the people who have the same coverage in common with a probe."""

    scorer: Scorer
    templates: Templates
    ids: list[str]  # the person of each row
    rate_factor: float  # multiplies the stranger rate for these people


class Hit(NamedTuple):
    """One person's score against a probe."""

    entry: PersonEntry
    score: float  # that of their best template
    table: _Table
    rows: list[tuple[float, int]]  # the score and the row of each of their templates

    def threshold(self, probe: Probe, stranger_percent: float, people: int) -> float:
        """Return what `score` must reach, if a stranger is compared with this many people.

        Each of a person's templates has a threshold of its own, and it is enough that one passes.
        But a decision reports one score, the best template's, and one threshold. So that
        `score >= threshold` holds exactly when some template passes, each template's threshold is
        raised by how far that template scored below the best, and the lowest is returned.
        """
        scorer, templates, _, rate_factor = self.table
        rate = rate_factor * rate_per_comparison(stranger_percent, people)
        return min(
            scorer.threshold(templates, row, probe, rate) + (self.score - score)
            for score, row in self.rows
        )


class Roster:
    """One state of the gallery. It never changes, so threads share it without a lock."""

    def __init__(self, model: Model, today: int = 0) -> None:
        """Make an empty roster. `today` counts days from 1970."""
        if model.info.preprocessing != Preprocessing():
            raise ModelError(
                f"the model needs other preprocessing ({model.info.preprocessing}) than a door's. "
                "Train it again on a dataset that `treadid dataset` made with its defaults."
            )
        self.model, self.stamp = model, stamp_of(model)
        self.waiting: dict[str, PersonEntry] = {}  # the people who have yet to be embedded
        self._used_coverage = coverage_used_by(model.info)
        self._people: dict[str, PersonEntry] = {}  # the members, and those who are waiting
        self._members: dict[str, Member] = {}
        self._start_afresh(today)

    def search(self, probe: Probe, count: int) -> list[Hit]:
        """Return the `count` people who score highest, best first."""
        coverage = probe.coverage & self._used_coverage
        hits = []
        for table in self._fitted[coverage]:
            hits += self._closest(table, probe, count + self._outdated, skipped=self.changed)
        for table in self._recent[coverage]:
            hits += self._closest(table, probe, count, skipped=frozenset())
        hits.sort(key=lambda hit: -hit.score)
        return hits[:count]

    def closest_to(self, passes: Sequence[Pass], count: int) -> list[Hit]:
        """As `search`, for the passes of a whole crossing."""
        probe = crossing_probe(self.model, passes)
        return self.search(probe, count) if probe else []

    def score(self, probe: Probe, person_id: str) -> Hit | None:
        """Return one person's score, or None if they have no template."""
        tables = self._recent if person_id in self.changed else self._fitted
        for table in tables[probe.coverage & self._used_coverage]:
            if rows := [row for row, id_ in enumerate(table.ids) if id_ == person_id]:
                scores = table.templates.score(probe, np.array(rows)).tolist()
                scored = list(zip(scores, rows, strict=True))
                return Hit(self._people[person_id], max(scores), table, scored)
        return None

    def __len__(self) -> int:
        return len(self._people)

    @property
    def ids(self) -> Iterable[str]:
        return self._people.keys()

    @property
    def fitted_on(self) -> int:
        """The day of the fit, counted from 1970."""
        return self._scorers.today

    def get(self, person_id: str) -> PersonEntry | None:
        return self._people.get(person_id)

    def log_weight_of(self, person_id: str) -> float | None:
        """Return the log of what someone weighed in their enrolled passes, if they have any."""
        return member.log_weight if (member := self._members.get(person_id)) else None

    def scorer(self, coverage: int) -> Scorer:
        return self._scorers[coverage & self._used_coverage]

    def updated(self, entries: Iterable[PersonEntry], forgotten: Iterable[str] = ()) -> "Roster":
        """Return a roster with these people added, changed or forgotten, under the same fit.

        An entry's `packed` is a packed `Member`. It is None if the person has yet to be embedded,
        and empty if they have no pass that the model can use.
        """
        later, changed = copy.copy(self), set()
        people, waiting = later._people, later.waiting = dict(self._people), dict(self.waiting)
        members = later._members = dict(self._members)
        news = {entry.id: entry for entry in entries} | dict.fromkeys(forgotten)
        for person_id, entry in news.items():
            earlier = people.pop(person_id, None)
            waiting.pop(person_id, None)
            if entry and entry.packed != b"":
                people[person_id] = entry
            if entry and entry.packed is None:
                waiting[person_id] = entry
            if (packed := entry and entry.packed) and not (earlier and earlier.packed == packed):
                members[person_id] = Member.from_bytes(packed, self.model.step_values)
                changed.add(person_id)
            elif not packed and person_id in members:
                del members[person_id]
                changed.add(person_id)
        if changed:
            later.changed = self.changed | changed
            recent = {id_: members[id_] for id_ in later.changed if id_ in members}
            later._recent = _Tables(self._scorers, recent, _UNFITTED_FACTOR)
            later._outdated = len(later.changed & self._fitted.members.keys())
        return later

    def refitted(self, today: int) -> "Roster":
        """Return the same people under a new fit, which holds nothing of anyone who has gone."""
        later = copy.copy(self)
        later._start_afresh(today)
        return later

    def prepare(self) -> None:
        """Fit and index for every coverage in advance, so that no crossing need wait for it."""
        for coverage in {coverage & self._used_coverage for coverage in COVERAGES}:
            self._scorers[coverage].prepare()
            for table in self._fitted[coverage]:
                table.scorer.prepare()
                table.templates.prepare()

    def _closest(
        self, table: _Table, probe: Probe, count: int, skipped: frozenset[str]
    ) -> list[Hit]:
        """Search one table, and gather the rows that it finds by person."""
        wanted = count * max(SHORTLIST_ROWS_A_PERSON, table.templates.most_rows)
        rows, scores = table.templates.search(probe, wanted)
        hits: dict[str, Hit] = {}
        for score, row in sorted(zip(scores.tolist(), rows.tolist(), strict=True), reverse=True):
            if (person_id := table.ids[row]) in hits:
                hits[person_id].rows.append((score, row))
            elif len(hits) < count and person_id not in skipped:
                hits[person_id] = Hit(self._people[person_id], score, table, [(score, row)])
        return list(hits.values())

    def _start_afresh(self, today: int) -> None:
        self._scorers = _Scorers(self.model, self._members.values(), today)
        self._fitted = _Tables(self._scorers, self._members)  # everyone, as they were at the fit
        self._recent = _Tables(self._scorers, {})  # those who have changed, as they are
        self.changed: frozenset[str] = frozenset()  # the people whose steps changed since the fit
        self._outdated = 0  # how many of those still have an old template in `_fitted`


class Member(NamedTuple):
    """One person's embedded steps."""

    log_weight: float  # also sorts the members into an order that every door agrees on
    usual_coverage: int  # the fullest coverage that at least half of their enrolled steps have
    least_coverage: int  # the coverage that all of their steps have
    steps: EmbeddedSteps

    @classmethod
    def from_bytes(cls, packed: bytes, width: int) -> "Member":
        steps = np.frombuffer(packed, step_type(width), offset=_CACHE_HEADER.size)
        return cls._make((*_CACHE_HEADER.unpack_from(packed), steps))

    def to_bytes(self) -> bytes:
        return _CACHE_HEADER.pack(*self[:3]) + self.steps.tobytes()

    def steps_with(self, coverage: int) -> EmbeddedSteps:
        """Return the steps that have at least this coverage."""
        if self.least_coverage & coverage == coverage:
            return self.steps
        return self.steps[self.steps["coverage"] & coverage == coverage]


def stamp_of(model: Model) -> str:
    """Return the stamp under which the gallery caches the members that this model embedded."""
    return hashlib.sha256(f"{model.hash} {CACHE_FORMAT}".encode()).hexdigest()


def member_of(model: Model, passes: Sequence[StoredPass]) -> Member | None:
    """Embed a person's passes, given oldest first. Return None if no enrolled one is usable."""
    crossings = list(_embed_crossings(model, passes))
    if not (ways := max((crossing.way for crossing in crossings), default=0)):
        return None
    # Crossings whose sides are known come first, so that the others can be aligned with them.
    crossings.sort(key=lambda crossing: (not crossing.probe.coverage & SIDE, not crossing.way))
    so_far, records, dropped_ways = None, [], max(ways - MOST_WAYS, 0)
    for probe, day, way in crossings:
        probe = aligned(probe, so_far) if so_far else probe
        so_far = so_far.joined(probe) if so_far else probe
        records.append(probe.as_steps(day, max(way - dropped_ways, 0)))
    steps = np.concatenate(records)

    enrolled = np.repeat([crossing.way > 0 for crossing in crossings], list(map(len, records)))
    shares, coverages = steps["share"], steps["coverage"]
    total = shares[enrolled].sum()
    most_confirmed = _CONFIRMED_SHARE * total
    shares[~enrolled] *= most_confirmed / max(shares[~enrolled].sum(), most_confirmed)
    usual = max(c for c in COVERAGES if 2 * shares[enrolled & (coverages & c == c)].sum() >= total)
    least = reduce(and_, coverages.tolist())
    return Member(float(steps["log_weight"][enrolled].mean()), usual, least, steps)


class _EmbeddedCrossing(NamedTuple):
    probe: Probe
    day: float
    way: int  # from 1. It is 0 for a confirmed pass, which must not start a way of its own


def _embed_crossings(model: Model, passes: Sequence[StoredPass]) -> Iterator[_EmbeddedCrossing]:
    """Embed a person's crossings, and number their ways of walking.

    A way of walking is the crossings of one enrolment at one pace.
    """
    batches, way = defaultdict(list), 0
    for stored in passes:
        if stored.origin != "candidate":
            batches[stored.batch, stored.origin].append(stored)
    for batch in batches.values():
        first, slowest_s = batch[0], 0.0
        for crossing in sorted(crossings_of(stored.pass_ for stored in batch), key=stance_s):
            if (probe := crossing_probe(model, crossing)) is None:
                continue
            if enrolled := first.origin == "enrolled":
                way += stance_s(crossing) > PACE_RATIO * slowest_s
                slowest_s = stance_s(crossing)
            yield _EmbeddedCrossing(probe, first.time / DAY_S, way if enrolled else 0)


class _Scorers(dict[int, Scorer]):
    """The scorer for each coverage. Each is fitted to the members when it is first asked for."""

    def __init__(self, model: Model, members: Iterable[Member], today: int) -> None:
        self._model, self._members, self.today = model, list(members), today

    def __missing__(self, coverage: int) -> Scorer:
        covered = [m for m in self._members if m.usual_coverage & coverage == coverage]
        covered.sort(key=lambda member: member.log_weight)
        scorer = self[coverage] = self._fit(coverage, [m.steps_with(coverage) for m in covered])
        return scorer

    def for_people(self, coverage: int, people: Sequence[EmbeddedSteps]) -> Scorer:
        """Return the members' scorer or, if that was fitted to nobody, one fitted to these people.

        A fit to nobody does not know the site's centre, so to it everyone there seems alike.
        """
        return self[coverage] if self[coverage].people else self._fit(coverage, people)

    def _fit(self, coverage: int, people: Sequence[EmbeddedSteps]) -> Scorer:
        return Scorer(self._model.info, self._model.step_values, coverage, people, self.today)


class _Tables(dict[int, list[_Table]]):
    """Some members' tables for each coverage of probe. They are made when first asked for."""

    def __init__(
        self, scorers: _Scorers, members: dict[str, Member], rate_factor: float = 1
    ) -> None:
        self._scorers, self.members, self._rate_factor = scorers, members, rate_factor

    def __missing__(self, coverage: int) -> list[_Table]:
        groups: dict[int, list[str]] = {}
        for person_id, member in self.members.items():
            groups.setdefault(member.usual_coverage & coverage, []).append(person_id)
        tables = []
        for shared, ids in groups.items():
            people = [self.members[id_].steps_with(shared) for id_ in ids]
            scorer = self._scorers.for_people(shared, people)
            templates = scorer.templates(people)
            row_ids = [ids[number] for number in templates.person.tolist()]
            tables.append(_Table(scorer, templates, row_ids, self._rate_factor))
        self[coverage] = tables
        return tables
