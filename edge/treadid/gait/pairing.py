"""Compares two neighbouring contacts: whether they are one walker's pass, and which is left."""

import math

from treadid import core
from treadid.gait import gate, limits, reasons
from treadid.gait.gate import PendingStep, Vector


def is_next(first: PendingStep, second: PendingStep) -> bool:
    """Whether the second foot landed just as the first was leaving."""
    overlap_s = first.end_s - second.start_s
    in_time = -limits.LONGEST_FLIGHT_S <= overlap_s < max(first.stance_s, second.stance_s) / 2
    told_apart = second.placed or second.contact.plate != first.contact.plate
    return in_time and first.start_s < second.start_s and told_apart


def pair_reasons(first: PendingStep, second: PendingStep) -> tuple[str | None, str | None]:
    """Return a reason for each of two consecutive whole steps, if the other shows it to be bad."""
    one, two = first.shape, second.shape
    if _is_same_foot(one, two) or not is_on_course(first, second):
        return reasons.TWO_PEOPLE, reasons.TWO_PEOPLE
    if _bears_too_little(first, second):
        return reasons.PARTIAL_FOOT, None
    if _bears_too_little(second, first):
        return None, reasons.PARTIAL_FOOT
    # A stranger's foot on the same plate may add to one step's peak, or only to its length.
    separated = first.separated or second.separated
    least_ratio = limits.LEAST_SEPARATED_LEG_RATIO if separated else limits.LEAST_LEG_RATIO
    if (
        _may_hold_another(first, second)
        or _may_hold_another(second, first)
        or weight_ratio(first, second) < limits.LEAST_LEG_RATIO
        or _lesser_over_greater(one.crest_n, two.crest_n) < least_ratio
        or _lesser_over_greater(first.stance_s, second.stance_s) < least_ratio
    ):
        return reasons.TWO_PEOPLE, reasons.TWO_PEOPLE
    return None, None


def admit_overhanging(part: PendingStep, whole: PendingStep) -> bool:
    """Accept a foot that hangs over the floor's edge, if it can be the partner of a whole step.

    Returns whether it did. `part` then takes the whole step's heading and stance time, and its
    `seen` says for how much of that stance it lay wholly on the floor.
    """
    offset = offset_m(whole, part, whole.forward)
    if offset is None or abs(offset[0]) > limits.WIDEST_STEP_M:
        return False
    ahead_m = offset[1] if part.start_s > whole.start_s else -offset[1]
    if not limits.SHORTEST_STEP_M < ahead_m < limits.LONGEST_STEP_M:
        return False
    excess = max(part.shape.crest_n / whole.shape.crest_n, part.stance_s / whole.stance_s)
    if excess > limits.MOST_OVERHANGING_RATIO or _may_hold_another(part, whole):
        return False
    if part.reason is None:
        return True  # it has already been admitted, beside the step before it
    # The fraction of the stance that was seen: its start if positive, and its end if negative.
    seen = core.share_seen(part.contact, whole.contact, whole.forward)
    if seen:
        part.seen = (0.0, seen) if seen > 0 else (round(1 + seen, 2), 1.0)
        part.reason, part.forward, part.whole_stance_s = None, whole.forward, whole.stance_s
    return bool(seen)


def choose_sides(first: PendingStep, second: PendingStep) -> None:
    """Set which step of a pass is left and which is right.

    Feet alternate, so the pushes and places of both decide the two sides together. A side that an
    earlier pass has settled is kept.
    """
    if first.step is None or not first.side_known:
        # This is positive if the first foot is the left. A partly seen foot's push is left out.
        push = first.whole * first.shape.rightward - second.whole * second.shape.rightward
        (x1, y1), (x2, y2) = first.forward, second.forward
        offset = offset_m(first, second, ((x1 + x2) / 2, (y1 + y2) / 2))
        right_m = offset[0] if offset and first.placed and second.placed else 0.0
        if first.whole and second.whole:
            first.side_known |= abs(right_m) > limits.CLEAR_WIDTH_M
        if first.step is None or first.side_known:
            first.is_left = push + limits.PUSH_RATIO_PER_M * right_m >= 0
    second.is_left, second.side_known = not first.is_left, first.side_known


def direction_of(first: PendingStep, second: PendingStep | None) -> str | None:
    """Return the floor axis nearest to the way that the walker went, if anything shows it."""
    x, y = first.forward
    if not gate.knows_heading(first.plate):
        if second is None or (offset := offset_m(first, second, (0.0, 1.0))) is None:
            return None
        x, y = offset
    if abs(x) > abs(y):
        return "+x" if x > 0 else "-x"
    return "+y" if y > 0 else "-y"


def is_on_course(earlier: PendingStep, later: PendingStep) -> bool:
    """Whether one walker can have gone from one whole step to the other."""
    offset = offset_m(earlier, later, earlier.forward)
    if offset is None or not gate.knows_heading(earlier.plate):
        return True  # plates without a place may not share their axes, so headings say nothing
    reach_m = limits.FOOT_LENGTH_M + limits.FASTEST_WALK_M_S * (later.start_s - earlier.start_s)
    same_way = dot(earlier.forward, later.forward) >= limits.LEAST_HEADING_COSINE
    on_firm_floor = earlier.placed and earlier.shape.roll_m > 0
    setback_m = limits.MOST_SETBACK_M if on_firm_floor else limits.MOST_BELT_SETBACK_M
    return same_way and offset[1] > -setback_m and math.hypot(*offset) < reach_m


def outweighs(suspect: PendingStep, step: PendingStep) -> bool:
    """Whether a contact that looks like two people's may really hold more than `step`'s walker.

    If not, it is that walker's own two feet, which were separated badly.
    """
    may_be_two = step.shape.mean_n > limits.LIGHTEST_TWO_PEOPLE_N
    too_heavy = gate.exceeds_one_walker(suspect.shape, step.shape.mean_n)
    return may_be_two or too_heavy or not suspect.placed


def weight_ratio(one: PendingStep, other: PendingStep) -> float:
    """Return the lighter foot's load in single support over the heavier's."""
    return _lesser_over_greater(one.shape.support_n, other.shape.support_n)


def offset_m(origin: PendingStep, other: PendingStep, forward: Vector) -> Vector | None:
    """Return how far one foot is to the right of another and ahead of it, if the layout tells."""
    if origin.centre_m is None or other.centre_m is None:
        return None
    way_m = between(origin.centre_m, other.centre_m)
    return dot(way_m, (forward[1], -forward[0])), dot(way_m, forward)


def between(here_m: Vector, there_m: Vector) -> Vector:
    return there_m[0] - here_m[0], there_m[1] - here_m[1]


def dot(one: Vector, other: Vector) -> float:
    return one[0] * other[0] + one[1] * other[1]


def _lesser_over_greater(one: float, other: float) -> float:
    return one / other if one < other else other / one


def _is_same_foot(one: core.Shape, two: core.Shape) -> bool:
    """Whether both steps clearly push to the same side, as two left or two right feet do."""
    same_way = one.rightward * two.rightward > 0
    clear = min(abs(one.rightward), abs(two.rightward)) > limits.CLEAR_PUSH_RATIO
    return same_way and clear and abs(one.rightward - two.rightward) < limits.SAME_PUSH_RATIO


def _bears_too_little(foot: PendingStep, other: PendingStep) -> bool:
    """Whether the other foot shows this one to be partial, where no edge is known to show it.

    Each leg carries the whole body in its turn, even in a limp or a crouch.
    """
    if gate.knows_edges(foot.shape):
        return False
    low_second_peak = foot.shape.balance > limits.USUAL_BALANCE_RATIOS[1]
    impulse_ratio = foot.shape.mean_n * foot.stance_s / (other.shape.mean_n * other.stance_s)
    light = foot.shape.support_n < limits.LEAST_SUPPORT_RATIO * other.shape.support_n
    return light or (low_second_peak and impulse_ratio < limits.LEAST_CROUCH_IMPULSE_RATIO)


def _may_hold_another(foot: PendingStep, other: PendingStep) -> bool:
    """Whether a separated foot may hold some of a second person's load."""
    if not foot.separated:
        return False
    overlap_s = min(foot.end_s, other.end_s) - max(foot.start_s, other.start_s)
    most = limits.MOST_DOUBLE_SUPPORT_SHARE + limits.DOUBLE_SUPPORT_SHARE_PER_S * other.stance_s
    may_be_two = other.shape.mean_n > limits.LIGHTEST_TWO_PEOPLE_N
    two_in_step = may_be_two and overlap_s > other.stance_s * most
    return two_in_step or gate.exceeds_one_walker(foot.shape, other.shape.mean_n)
