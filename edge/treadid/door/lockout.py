"""Stops someone who keeps trying, without stopping a busy door that misses a few regulars."""

from collections.abc import Hashable, Iterable
from itertools import accumulate, takewhile
from typing import NamedTuple

import numpy as np

from treadid.decision import Decision
from treadid.settings.sections import DoorSettings
from treadid.signals import FZ

SAME_WEIGHT = 0.06  # a step's mean force varies by about half this with pace


class Try(NamedTuple):
    at: float
    named: bool
    weight_n: float | None = None
    began_lockout: bool = False


class Lockout:
    """Begins when unknown crossings outnumber named ones by `lockout_unknowns`.

    That is counted over all walkers, and again over those of the newest one's weight: gait can be
    varied from try to try, and regulars can come in between, but the weight stays.
    """

    def __init__(self, settings: DoorSettings) -> None:
        self._settings = settings
        self._tries: dict[Hashable, Try] = {}  # by crossing, oldest first
        self._until = 0.0

    def remaining_s(self, now: float) -> float:
        return max(0.0, self._until - now)

    def begin(self, now: float) -> None:
        self._remember({"begun": Try(now, named=False, began_lockout=True)})

    def is_idle(self, now: float) -> bool:
        return all(now - one.at > self._settings.lockout_s for one in self._tries.values())

    def count(self, crossing: Hashable, latest: Try) -> None:
        """Count a crossing once: what it comes to later replaces what it came to first."""
        oldest = latest.at - self._settings.lockout_s
        tries = {
            key: one for key, one in self._tries.items() if one.at > oldest and key != crossing
        }
        since = [latest, *takewhile(lambda one: not one.began_lockout, reversed(tries.values()))]
        alike = [one for one in since if weigh_alike(one, latest)]
        too_many = max(surplus(since), surplus(alike)) >= self._settings.lockout_unknowns
        tries[crossing] = latest._replace(began_lockout=too_many and not latest.named)
        self._remember(tries)

    def _remember(self, tries: dict[Hashable, Try]) -> None:
        ends = [one.at + self._settings.lockout_s for one in tries.values() if one.began_lockout]
        self._tries, self._until = tries, max(ends, default=0.0)


def surplus(newest_first: Iterable[Try]) -> int:
    """Return the most by which unknowns outnumber names in a run of tries that ends now."""
    return max(accumulate(-1 if one.named else 1 for one in newest_first), default=0)


def weigh_alike(one: Try, other: Try) -> bool:
    if one.weight_n is None or other.weight_n is None:
        return False
    return abs(one.weight_n - other.weight_n) <= SAME_WEIGHT * other.weight_n


def weight_n(decision: Decision) -> float | None:
    """Return the mean vertical force of the whole steps, which is in proportion to the weight."""
    steps = decision.walk.steps if decision.walk else ()
    forces_n = [step.loads[:, FZ].mean() for step in steps if step.whole]
    return float(np.mean(forces_n)) if forces_n else None
