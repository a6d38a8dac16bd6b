"""Whether walks are one person's, by the score that names people.

Naming a walker asks for proof. Here the benefit of the doubt goes the other way: someone vouches
for these walks, and enrolment asks for several paces, so only a clear difference counts.
"""

from collections.abc import Sequence
from functools import reduce
from operator import and_

import numpy as np
from numpy.typing import NDArray

from treadid.model.runtime import Model
from treadid.recognition.members import steps_of
from treadid.recognition.probes import crossing_probe
from treadid.recognition.roster import Roster
from treadid.recognition.walks import Walk, stance_s
from treadid.scoring.probe import Probe
from treadid.scoring.steps import evenly
from treadid.signals import Floats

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
    return crossing_probe(model, evenly(walk, PASSES_A_WALK))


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
