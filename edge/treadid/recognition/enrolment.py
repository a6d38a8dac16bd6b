"""What an enrolment comes to, and what to tell someone who is enrolling."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from treadid.errors import DuplicateWalker
from treadid.gait.step import Pass, Rejection
from treadid.recognition.walks import PACE_RATIO, Walk, count_steps, stance_s

ENOUGH_PASSES = 3
ENOUGH_AT_ONE_PACE = 6  # not everyone can change pace
MAX_ENROLLED_PASSES = 100


class OtherWalker(DuplicateWalker):
    """The passes to enrol are very probably not those of the person who has that name."""


class LeftOut(NamedTuple):
    walk: Walk
    why: str  # a sentence


@dataclass(frozen=True)
class Advice:
    enough: bool
    message: str
    looks_like: str | None = None  # another enrolled person, whom these passes would be named as
    duplicate: bool = False  # and so closely that enrolment is refused unless forced
    other_walker: bool = False  # they do not fit the name's earlier passes: refused unless forced
    kept: tuple[Pass, ...] = ()
    left_out: tuple[LeftOut, ...] = ()


@dataclass(frozen=True)
class Enrolment:
    person: str
    passes: int  # in all
    enough: bool
    advice: str
    looks_like: str | None = None
    left_out: tuple[str, ...] = ()  # a sentence for each walk that was not enrolled


def passes_to_enrol(outcomes: Iterable[Pass | Rejection], one_step: bool = False) -> list[Pass]:
    """Keep the passes of two steps, whole or partial. Lone steps serve only for a single plate."""
    passes = [outcome for outcome in outcomes if isinstance(outcome, Pass)]
    return [walk for walk in passes if one_step or len(walk.steps) == 2]


def progress_of(passes: Sequence[Pass]) -> tuple[bool, str]:
    """Return whether these passes make a good template, and what to do next."""
    strides = count_steps(passes) // 2
    stances_s = [time_s for some in passes if not math.isnan(time_s := stance_s([some]))]
    varied = bool(stances_s) and max(stances_s) >= PACE_RATIO * min(stances_s)
    missing = ENOUGH_PASSES - strides
    if missing > 1:
        return False, f"Walk {missing} more times, one of them at a brisker pace."
    if not varied and strides < ENOUGH_AT_ONE_PACE:
        return False, "Walk once more, clearly faster or slower."
    return (False, "Walk once more.") if missing == 1 else (True, "That is enough.")
