"""What two neighbouring contacts say of each other."""

import math

from treadid import core
from treadid.gait import gate, reasons
from treadid.gait.gate import PendingStep, Vector
from treadid.gait.limits import LONGEST_FLIGHT_S


def apart_m(one: PendingStep, other: PendingStep) -> float:
    """Return the distance between two contacts. Where it is unknown, they may be side by side."""
    return math.dist(one.place_m, other.place_m) if one.place_m and other.place_m else 0.0


def between(here_m: Vector, there_m: Vector) -> Vector:
    return there_m[0] - here_m[0], there_m[1] - here_m[1]


def dot(one: Vector, other: Vector) -> float:
    return one[0] * other[0] + one[1] * other[1]


LEAST_ALIKE = 0.6  # of a walker's two legs, in load or in time
LEAST_ALIKE_PARTED = 0.78  # where a stranger's foot may have been taken for the next step
LEAST_UNAIDED = 0.72  # a stick takes a quarter of a leg's load at most
LEAST_LOPSIDED_IMPULSE = 0.8  # over the other foot's: with less, a low second peak is no crouch
# Two people nearly in step on the same plates look like one heavy walker with long double supports.
TWO_LIGHTEST_N = 700.0  # the mean force of two people's feet together
MOST_DOUBLE_SUPPORT, MORE_DOUBLE_SUPPORT_PER_S = 0.13, 0.16  # a share of the stance
MOST_OVERHANGING = 1.3  # a part of a foot over the whole of the other, in load or in time

# Sideways pushes, as shares of the vertical force.
CLEAR_PUSH = 0.02  # five steps in six push harder than this
SAME_PUSH = 0.045  # a left and a right foot differ by more, even round a bend
PUSH_PER_M = 0.1  # what a foot's place beside the other is worth as a sign of its side
CLEAR_WIDTH_M = 0.03

LEAST_SAME_WAY = 0.3  # the cosine between two headings
MOST_SETBACK_M = 0.1  # someone who limps may only draw one foot level with the other
MOST_BELT_SETBACK_M = 0.25  # on a treadmill the walker gets nowhere
FOOT_M = 0.3
FASTEST_WALK_M_S = 3.0
STEP_RANGE_M = (0.15, 1.1)  # between the parts of two feet that the floor bore
WIDEST_STEP_M = 0.35


def is_next(first: PendingStep, second: PendingStep) -> bool:
    """Whether one foot landed just as the other was leaving."""
    overlap_s = first.end_s - second.start_s
    in_time = -LONGEST_FLIGHT_S <= overlap_s < max(first.stance_s, second.stance_s) / 2
    told_apart = second.placed or second.contact.plate != first.contact.plate
    return in_time and first.start_s < second.start_s and told_apart


def outweighs(crowded: PendingStep, step: PendingStep) -> bool:
    """Whether a contact that looks like two people's was more than this step's walker can explain.

    One walker's feet look so too when they are parted badly.
    """
    may_be_two = step.shape.mean_n > TWO_LIGHTEST_N
    return may_be_two or not crowded.placed or gate.is_thronged(crowded.shape, step.shape.mean_n)


def offset_m(origin: PendingStep, other: PendingStep, forward: Vector) -> Vector | None:
    """Return how far one foot is to the right of another and ahead of it, if the layout tells."""
    here, there = origin.centre_m, other.centre_m
    if here is None or there is None:
        return None
    x_m, y_m = there[0] - here[0], there[1] - here[1]
    return x_m * forward[1] - y_m * forward[0], x_m * forward[0] + y_m * forward[1]


def is_on_course(earlier: PendingStep, later: PendingStep) -> bool:
    """Whether one walker can have gone from one whole step to the other."""
    offset = offset_m(earlier, later, earlier.forward)
    if offset is None or not gate.knows_heading(earlier.plate):
        return True  # even the plates' axes may differ
    (then_x, then_y), (now_x, now_y) = earlier.forward, later.forward
    reach_m = FOOT_M + FASTEST_WALK_M_S * (later.start_s - earlier.start_s)
    same_way = then_x * now_x + then_y * now_y >= LEAST_SAME_WAY
    on_firm_floor = earlier.placed and earlier.shape.roll_m > 0
    setback_m = MOST_SETBACK_M if on_firm_floor else MOST_BELT_SETBACK_M
    return same_way and offset[1] > -setback_m and math.hypot(*offset) < reach_m


def alikeness(one: float, other: float) -> float:
    return one / other if one < other else other / one


def weight_ratio(one: PendingStep, other: PendingStep) -> float:
    """Return the lighter foot's load in single support over the heavier's."""
    return alikeness(one.shape.support_n, other.shape.support_n)


def is_same_foot(one: core.Shape, two: core.Shape) -> bool:
    same_way = one.rightward * two.rightward > 0
    clear = abs(one.rightward) > CLEAR_PUSH and abs(two.rightward) > CLEAR_PUSH
    return same_way and clear and abs(one.rightward - two.rightward) < SAME_PUSH


def pair_faults(first: PendingStep, second: PendingStep) -> tuple[str | None, str | None]:
    """Return what two consecutive steps, each whole alone, show to be wrong with each other."""
    one, two = first.shape, second.shape
    if is_same_foot(one, two) or not is_on_course(first, second):
        return reasons.TWO_PEOPLE, reasons.TWO_PEOPLE
    if bears_too_little(first, second):
        return reasons.PARTIAL_FOOT, None
    if bears_too_little(second, first):
        return None, reasons.PARTIAL_FOOT
    # A stranger's foot on the same plate may add to one step's peak, or only to its length.
    crests = alikeness(one.crest_n, two.crest_n)
    stances = alikeness(first.stance_s, second.stance_s)
    blurred = is_blurred(first, second) or is_blurred(second, first)
    least = LEAST_ALIKE_PARTED if first.parted or second.parted else LEAST_ALIKE
    if blurred or weight_ratio(first, second) < LEAST_ALIKE or crests < least or stances < least:
        return reasons.TWO_PEOPLE, reasons.TWO_PEOPLE
    return None, None


def bears_too_little(foot: PendingStep, other: PendingStep) -> bool:
    """Whether the other foot shows this one to be partial, where no known edge can.

    Each leg carries the whole body in its turn, even in a limp or a crouch.
    """
    if gate.knows_edges(foot.shape):
        return False
    lopsided = foot.shape.early_late > gate.USUAL_BALANCE[1]
    impulse = foot.shape.mean_n * foot.stance_s / (other.shape.mean_n * other.stance_s)
    light = foot.shape.support_n < LEAST_UNAIDED * other.shape.support_n
    return light or (lopsided and impulse < LEAST_LOPSIDED_IMPULSE)


def is_blurred(foot: PendingStep, other: PendingStep) -> bool:
    """Whether a foot that was parted from another may hold some of a second person's load."""
    if not foot.parted:
        return False
    overlap_s = min(foot.end_s, other.end_s) - max(foot.start_s, other.start_s)
    longest_s = other.stance_s * (MOST_DOUBLE_SUPPORT + MORE_DOUBLE_SUPPORT_PER_S * other.stance_s)
    drawn_out = other.shape.mean_n > TWO_LIGHTEST_N and overlap_s > longest_s
    return drawn_out or gate.is_thronged(foot.shape, other.shape.mean_n)


def admit_overhanging(part: PendingStep, whole: PendingStep) -> bool:
    """Make a step of the part of a foot that the floor bore, if it can be the other foot's."""
    offset = offset_m(whole, part, whole.forward)
    if offset is None or abs(offset[0]) > WIDEST_STEP_M:
        return False
    ahead_m = offset[1] if part.start_s > whole.start_s else -offset[1]
    excess = max(part.shape.crest_n / whole.shape.crest_n, part.stance_s / whole.stance_s)
    if not STEP_RANGE_M[0] < ahead_m < STEP_RANGE_M[1] or excess > MOST_OVERHANGING:
        return False
    if is_blurred(part, whole):
        return False
    if part.reason is None:
        return True  # its neighbour on the other side has done so
    share = core.share_seen(part.contact, whole.contact, whole.forward)
    if share:
        part.seen = (0.0, share) if share > 0 else (round(1 + share, 2), 1.0)
        part.reason, part.forward, part.whole_stance_s = None, whole.forward, whole.stance_s
    return bool(share)


def choose_sides(first: PendingStep, second: PendingStep) -> None:
    """Feet alternate, so all that the two show decides both, unless the first is settled."""
    if first.step is None or not first.side_known:
        push = first.whole * first.shape.rightward - second.whole * second.shape.rightward
        (x1, y1), (x2, y2) = first.forward, second.forward
        offset = offset_m(first, second, ((x1 + x2) / 2, (y1 + y2) / 2))
        right_m = offset[0] if offset and first.placed and second.placed else 0.0
        if first.whole and second.whole:
            first.side_known |= abs(right_m) > CLEAR_WIDTH_M
        if first.step is None or first.side_known:
            first.is_left = push + PUSH_PER_M * right_m >= 0
    second.is_left, second.side_known = not first.is_left, first.side_known


def direction_of(first: PendingStep, second: PendingStep | None) -> str | None:
    """Return the floor axis nearest to the way that the walker went, if anything tells."""
    x, y = first.forward
    if not gate.knows_heading(first.plate):
        if second is None or (offset := offset_m(first, second, (0.0, 1.0))) is None:
            return None
        x, y = offset
    if abs(x) > abs(y):
        return "+x" if x > 0 else "-x"
    return "+y" if y > 0 else "-y"
