"""What an enrolment comes to, and what to tell someone who is enrolling."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from treadid.errors import DuplicateWalker
from treadid.gait.provenance import Provenance
from treadid.gait.step import Pass, Rejection
from treadid.gallery.records import Person
from treadid.recognition.walks import PACE_RATIO, Walk, count_steps, stance_s, walks_of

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
    walks = [stretch for walk in walks_of(passes) for stretch in _stretches(walk)]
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
