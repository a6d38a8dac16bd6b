"""What an enrolment comes to, and what to tell someone who is enrolling.

Whether walks are one person's, by the score that names people.

Naming a walker asks for proof. Here the benefit of the doubt goes the other way: someone vouches
for these walks, and enrolment asks for several paces, so only a clear difference counts.

Sorts the passes offered for an enrolment: which are the person's, and who else they resemble.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain
from operator import and_
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treadid.errors import DuplicateWalker
from treadid.gait.provenance import Provenance
from treadid.gait.step import Pass, Rejection
from treadid.gallery.people import Person
from treadid.model.runtime import Model
from treadid.recognition.decider import REASONS
from treadid.recognition.passes import (
    PACE_RATIO,
    Walk,
    count_steps,
    crossings_of,
    is_copy,
    stance_s,
)
from treadid.recognition.probes import aligned, crossing_probe, refusal
from treadid.recognition.roster import Hit, Roster, steps_of
from treadid.scoring.embeddings import Probe, evenly_spaced
from treadid.signals import Floats

ENOUGH_WALKS = 3
ENOUGH_AT_ONE_PACE = 6  # not everyone can change pace
PASSES_A_STRETCH = 8  # a long crossing, as on a treadmill, counts once for each such stretch
MAX_ENROLLED_PASSES = 100


class OtherWalker(DuplicateWalker):
    """The passes to enrol are very probably not those of the person who has that name."""


class LeftOut(NamedTuple):
    walk: Walk
    why: str  # a sentence
    in_doubt: bool = False  # it is good, but seems to be someone else's...
    member_id: str | None = None  # ...perhaps this member's


@dataclass(frozen=True)
class Advice:
    progress: float  # from 0, to 1 when there are enough walks
    message: str
    looks_like: str | None = None  # another enrolled person, whom these passes would be named as
    duplicate: bool = False  # and so closely that enrolment is refused unless forced
    other_walker: bool = False  # they do not fit the name's earlier passes: refused unless forced
    kept: tuple[Pass, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
    enrolled_log_weight: float | None = None  # by the name's earlier passes

    @property
    def enough(self) -> bool:
        return self.progress == 1


@dataclass(frozen=True)
class Enrolment:
    person: str
    passes: int  # in all
    enough: bool
    advice: str
    looks_like: str | None = None
    left_out: tuple[str, ...] = ()  # a sentence for each walk that was not enrolled
    restrictions: tuple[str, ...] = ()  # a sentence for each decision that still applies to them
    notes: tuple[str, ...] = ()  # what was assumed or repaired, each after its file's name


def passes_to_enrol(outcomes: Iterable[Pass | Rejection], one_step: bool = False) -> list[Pass]:
    """Keep the passes of two steps, whole or partial. Lone steps serve only for a single plate."""
    passes = [outcome for outcome in outcomes if isinstance(outcome, Pass)]
    return [walk for walk in passes if one_step or len(walk.steps) == 2]


def provenances_of(outcomes: Iterable[Pass | Rejection]) -> list[Provenance]:
    """Return the files that these came from, each once."""
    found = (part.provenance for outcome in outcomes for part in (outcome, *outcome.steps))
    return list(dict.fromkeys(filter(None, found)))


def looks_like(member: str | None) -> str:
    return f"It looks like {member or 'someone else'}'s walk."


def restrictions_of(person: Person | None, now: float) -> tuple[str, ...]:
    """Say why enrolling someone will not be enough for their walk to open the door."""
    if person is None:
        return ()
    sentences = {
        "They are barred, and enrolling does not lift the bar.": not person.allowed_in,
        "They are suspended, and enrolling does not end that.": person.suspended,
        "Their membership has ended, and enrolling does not renew it.": person.has_ended(now),
        "They get in by card alone, and enrolling does not change that.": (
            person.entry == "card_only"
        ),
    }
    return tuple(sentence for sentence, applies in sentences.items() if applies)


def progress_of(passes: Sequence[Pass]) -> tuple[float, str]:
    """Return how near these passes are to a good template, and what to do next."""
    walks = [stretch for walk in crossings_of(passes) for stretch in _stretches(walk)]
    stances_s = [time_s for walk in walks if not math.isnan(time_s := stance_s(walk))]
    varied = bool(stances_s) and max(stances_s) >= PACE_RATIO * min(stances_s)
    # A single plate takes one step a walk, so it needs twice as many walks.
    factor = 2 if walks and all(count_steps(walk) == 1 for walk in walks) else 1
    missing = factor * ENOUGH_WALKS - len(walks)
    missing_at_one_pace = factor * ENOUGH_AT_ONE_PACE - len(walks)
    if (missing if varied else missing_at_one_pace) <= 0:
        return 1, "That is enough."
    if varied:
        advice = f"Walk {_more_times(missing)}."
    elif missing > 1:
        advice = f"Walk {_more_times(missing)}, one of them at a brisker pace."
    elif missing == 1:
        advice = "Walk once more, clearly faster or slower."
    else:
        advice = (
            "Only one pace is known so far. Walk once clearly faster or slower, "
            f"or {_more_times(missing_at_one_pace)} as before."
        )
    return len(walks) / (len(walks) + max(missing, 1)), advice


def _stretches(walk: Walk) -> list[Walk]:
    count = max(len(walk) // PASSES_A_STRETCH, 1)
    return [walk[n * len(walk) // count : (n + 1) * len(walk) // count] for n in range(count)]


def _more_times(count: int) -> str:
    return "once more" if count == 1 else f"{count} more times"


PASSES_A_WALK = 4  # more would cost time, and say little more
REFERENCE_WALKS = 8
# Likeness is a score in standard deviations above a typical stranger's.
LEAST_LIKENESS = 0.6
# Of walks that repeat closely more is asked, up to the likeness that one stranger in 20 reaches.
REPEAT_SLACK, MOST_ASKED = 1.6, 1.7
PACE_SLACK = 8.0  # for each factor e between two stance times
# Until members have shown a site's centre, everyone who walks there seems this much more alike.
UNKNOWN_CENTRE = 1.3
UNKNOWN_PACE = 0.15  # the log of the ratio assumed when a walk has no whole step


def walk_probe(model: Model, walk: Walk) -> Probe | None:
    """Return what a crossing shows, or None if the model can read none of it."""
    return crossing_probe(model, evenly_spaced(walk, PASSES_A_WALK))


def likeness(roster: Roster, walks: Sequence[Walk]) -> Floats:
    """Return the table of each walk against each other. NaN where they cannot be compared."""
    table = np.full((len(walks), len(walks)), np.nan)
    probes = {n: probe for n, walk in enumerate(walks) if (probe := walk_probe(roster.model, walk))}
    if len(probes) < 2:
        return table
    scorer = roster.scorer(reduce(and_, (probe.coverage for probe in probes.values())))
    templates = scorer.templates([steps_of(probe, roster.fitted_on) for probe in probes.values()])
    by_row = np.array([scorer.deviations(templates, probe) for probe in probes.values()])
    table[np.ix_(list(probes), list(probes))] = templates.best_by_person(by_row)
    np.fill_diagonal(table, np.nan)
    table -= UNKNOWN_CENTRE / (len(scorer.people) + 1)
    return np.fmax(table, table.T)


class Agreement:
    """Which of some walks can be the same person's. They are known by their places."""

    def __init__(self, roster: Roster, walks: Sequence[Walk]) -> None:
        alike = likeness(roster, walks)
        closest = np.fmax.reduce(alike, axis=1, initial=-np.inf)
        asked = np.clip(np.median(closest) - REPEAT_SLACK, LEAST_LIKENESS, MOST_ASKED)
        paces = np.log([stance_s(walk) for walk in walks])
        pace_gaps = np.nan_to_num(np.abs(paces[:, None] - paces), nan=UNKNOWN_PACE)
        self._surplus: Floats = alike + PACE_SLACK * pace_gaps - asked

    def fits(self, walk: int, group: Sequence[int], margin: float = 0) -> bool:
        """Whether a walk belongs with a group. Without a means to compare them, it does.

        `margin` is the likeness that is asked on top of the usual.
        """
        return not np.nansum(self._surplus[walk, list(group)] - margin) < 0

    def largest_group(
        self, walks: Sequence[int], anchors: Sequence[int], margin: float
    ) -> list[int]:
        """Return the most walks that agree and hold one of `anchors`: of equals, the earliest."""
        linked: NDArray[np.bool_] = ~(self._surplus[np.ix_(anchors, walks)] < margin)
        core = np.asarray(walks)[linked[linked.sum(axis=1).argmax()]].tolist()
        return [walk for walk in walks if self.fits(walk, core, margin)] or core[:1]


# Refusing an enrolment takes more certainty than naming a walker does.
DUPLICATE_PERCENT = 0.1


class Assessment:
    """For one person: `person_id` and their enrolled passes if they exist.

    With a `margin`, walks must be that much more alike to be kept.
    """

    def __init__(
        self,
        roster: Roster,
        stranger_percent: float,
        person_id: str | None,
        earlier: Sequence[Pass],
        margin: float = 0,
    ) -> None:
        self._roster = roster
        self._stranger_percent = stranger_percent
        self._person_id = person_id
        self._earlier = earlier
        self._margin = margin
        self._left_out: list[LeftOut] = []

    def advise(self, passes: Sequence[Pass], vouched: Collection[Pass] = ()) -> Advice:
        """Passes that are `vouched` for are the person's, and the others are held to them."""
        walks, probes = self._readable(self._within_limit(self._new(passes)))
        own, other_walker = self._one_person(walks, probes, vouched) if walks else ([], False)
        kept = tuple(chain.from_iterable(walks[place] for place in own))
        progress, message = progress_of([*self._earlier, *kept])
        resembled, duplicate = None, False
        if own:
            probe = reduce(_together, (probes[place] for place in own))
            surely = self._someone_else(probe, DUPLICATE_PERCENT)
            hit = surely or self._someone_else(probe, self._stranger_percent)
            resembled, duplicate = hit.entry.name if hit else None, surely is not None
        left_out = tuple(self._left_out)
        log_weight = self._roster.log_weight_of(self._person_id) if self._person_id else None
        return Advice(
            progress, message, resembled, duplicate, other_walker, kept, left_out, log_weight
        )

    def _new(self, passes: Sequence[Pass]) -> list[Pass]:
        new: list[Pass] = []
        copies: list[Pass] = []
        for some in passes:
            known = any(is_copy(some, other) for other in chain(self._earlier, new))
            (copies if known else new).append(some)
        self._leave_out(copies, "It is a copy of a walk that is enrolled, or was given, already.")
        return new

    def _within_limit(self, passes: list[Pass]) -> list[Pass]:
        """Thin the longest walks out evenly, so that a short one at another pace is kept."""
        room, taken = max(MAX_ENROLLED_PASSES - len(self._earlier), 0), set[Pass]()
        walks = sorted(crossings_of(passes), key=len)
        for place, walk in enumerate(walks):
            taken.update(evenly_spaced(walk, (room - len(taken)) // (len(walks) - place)))
        if surplus := [some for some in passes if some not in taken]:
            why = (
                f"{len(surplus)} of the {len(passes)} passes given were not needed: "
                f"a person has at most {MAX_ENROLLED_PASSES}."
            )
            self._left_out.append(LeftOut(surplus, why))
        return [some for some in passes if some in taken]

    def _readable(self, passes: list[Pass]) -> tuple[list[Walk], list[Probe]]:
        walks, probes = [], []
        for walk in crossings_of(passes):
            if probe := walk_probe(self._roster.model, walk):
                walks.append(walk)
                probes.append(probe)
            else:
                self._leave_out(walk, REASONS[refusal(self._roster.model, walk[0]) or "unreadable"])
        return walks, probes

    def _one_person(
        self, walks: list[Walk], probes: list[Probe], vouched: Collection[Pass]
    ) -> tuple[list[int], bool]:
        """Return the places of the person's walks, and whether none fits their earlier ones."""
        references = evenly_spaced(crossings_of(self._earlier), REFERENCE_WALKS)
        agreement = Agreement(self._roster, [*walks, *references])
        offered, known = range(len(walks)), range(len(walks), len(walks) + len(references))
        named = [self._someone_else(probe, self._stranger_percent) for probe in probes]
        other_walker = bool(known) and not any(agreement.fits(place, known) for place in offered)
        fits = partial(agreement.fits, margin=self._margin)
        if certain := [place for place in offered if walks[place][0] in vouched]:
            own = [place for place in offered if place in certain or fits(place, certain)]
        elif known and not other_walker:
            own = [place for place in offered if fits(place, known)]
        else:
            # Members pass by during an enrolment, and may outnumber the newcomer's walks.
            newcomers = [place for place in offered if not named[place]]
            own = agreement.largest_group(offered, newcomers or offered, self._margin)
        unnamed = [place for place in own if not named[place]]
        if 2 * len(unnamed) >= len(own):
            own = sorted({*unnamed, *certain})
        for place, hit in enumerate(named):
            if place not in own:
                why, member_id = looks_like(hit and hit.entry.name), hit and hit.entry.id
                self._left_out.append(LeftOut(walks[place], why, True, member_id))
        return own, other_walker

    def _someone_else(self, probe: Probe, percent: float) -> Hit | None:
        """Return the other person whom a probe would be named as."""
        for hit in self._roster.search(probe, 2)[:1]:
            close = hit.score >= hit.threshold(probe, percent, len(self._roster))
            if close and hit.entry.id != self._person_id:
                return hit
        return None

    def _leave_out(self, passes: Sequence[Pass], why: str) -> None:
        self._left_out += [LeftOut(walk, why) for walk in crossings_of(passes)]


def _together(so_far: Probe, later: Probe) -> Probe:
    return so_far.joined(aligned(later, so_far))
