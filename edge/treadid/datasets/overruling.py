"""A researcher's own verdicts on steps, in place of the quality gate's."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import replace

from treadid.errors import RecordingError
from treadid.gait import reasons
from treadid.gait.analysis import Analysis, in_landing_order
from treadid.gait.step import WHOLE, Pass, Rejection, Side, Step

DROPPED = "dropped"
_LONGEST_FLIGHT_S = 0.1


def with_steps(analysis: Analysis, steps: Sequence[Step]) -> Analysis:
    """Return the same analysis with changed copies of all its steps."""
    by_landing = {in_landing_order(step): step for step in steps}

    def exchanged(old: tuple[Step, ...]) -> tuple[Step, ...]:
        return tuple(by_landing[in_landing_order(step)] for step in old)

    return replace(
        analysis,
        footprints=[
            replace(at, step=step) for at, step in zip(analysis.footprints, steps, strict=True)
        ],
        outcomes=[replace(each, steps=exchanged(each.steps)) for each in analysis.outcomes],
    )


def overruled(
    analysis: Analysis, keep: Collection[int], drop: Collection[int], simulated: bool
) -> Analysis:
    """Keep and drop steps by their places in `analysis.steps`, and pair the feet anew."""
    steps = analysis.steps
    for place in {*keep, *drop} - set(range(len(steps))):
        raise RecordingError(
            f"it has no step {place}. `treadid inspect` numbers its {len(steps)} from 0"
        )
    for place in set(keep) & set(drop):
        raise RecordingError(f"step {place} is to be both kept and dropped. Choose one")
    for place in drop:
        steps[place] = replace(steps[place], reason=DROPPED)
    for place in (kept := sorted(at for at in set(keep) if not (steps[at].ok and steps[at].whole))):
        steps[place] = _kept(steps, place)
    analysis = with_steps(analysis, steps)
    passes = _passes(analysis, {steps[place] for place in kept}, simulated)
    if passes:
        failed = [each for each in analysis.outcomes if isinstance(each, Rejection)]
        still_failed = [each for each in failed if not any(step.ok for step in each.steps)]
        outcomes: list[Pass | Rejection] = [*passes, *still_failed]
        outcomes.sort(key=lambda each: each.steps[0].start_s)
        return replace(analysis, outcomes=outcomes)
    reason = DROPPED if drop else reasons.most_telling(step.reason for step in steps)
    rejection = Rejection(
        reason, tuple(analysis.steps), simulated=simulated, provenance=steps[0].provenance
    )
    return replace(analysis, outcomes=[rejection])


def _kept(steps: list[Step], place: int) -> Step:
    """Feet alternate, so a good neighbour tells the side better than a doubtful step's own push."""
    step = replace(steps[place], reason=None, seen=WHOLE, whole_stance_s=None)
    for first, second in itertools.pairwise(steps[max(place - 1, 0) : place + 2]):
        neighbour = first if second is steps[place] else second
        if neighbour.ok and _follows(first, second):
            side: Side = "right" if neighbour.side == "left" else "left"
            return replace(step, side=side, side_known=neighbour.side_known)
    return step


def _follows(first: Step, second: Step) -> bool:
    return (first.start_s + first.end_s) / 2 < second.start_s <= first.end_s + _LONGEST_FLIGHT_S


def _passes(analysis: Analysis, kept: set[Step], simulated: bool) -> list[Pass]:
    good = [step for step in analysis.steps if step.ok]
    groups: list[tuple[Step, ...]] = [
        walk.steps for walk in analysis.passes if len(walk.steps) == 2
    ]
    groups += [
        (first, second)
        for first, second in itertools.pairwise(good)
        if kept & {first, second} and _follows(first, second) and first.side != second.side
    ]
    groups = [steps for steps in dict.fromkeys(groups) if all(step.ok for step in steps)]
    paired = {step for steps in groups for step in steps}
    groups += [(step,) for step in good if step.whole and step not in paired]
    # A new pass belongs to the crossing of a step that had one, or else begins its own.
    belongs = {step: walk for walk in analysis.passes for step in walk.steps}
    crossings = itertools.count(max(each.crossing for each in analysis.outcomes) + 1)
    passes = []
    for steps in sorted(groups, key=lambda steps: steps[0].start_s):
        known = next((belongs[step] for step in steps if step in belongs), None)
        passes.append(
            replace(known, steps=steps)
            if known
            else Pass(steps, next(crossings), simulated=simulated)
        )
        belongs |= dict.fromkeys(steps, passes[-1])
    return passes
