"""Collects the passes for an enrolment, from recordings or as they are walked."""

from collections.abc import Callable, Iterable, Sequence

from treadid.errors import GalleryError
from treadid.gait.step import Pass, Rejection
from treadid.recognition.enrolment import passes_to_enrol
from treadid.recognition.recogniser import Recogniser
from treadid.recognition.verdict import explain
from treadid.recognition.walks import walks_of

Outcome = Pass | Rejection
Tell = Callable[[str], object]


def gather_recorded(
    recordings: Iterable[tuple[str, Sequence[Outcome]]], one_step: bool, tell: Tell
) -> dict[Pass, str]:
    """Return the usable passes of named recordings, each with the words to find its walk by."""
    labels: dict[Pass, str] = {}
    unused = []
    for name, outcomes in recordings:
        walks = walks_of(passes_to_enrol(outcomes, one_step))
        for walk in walks:
            label = name if len(walks) == 1 else f"{name}, crossing {walk[0].crossing}"
            labels |= dict.fromkeys(walk, label)
        if not walks:
            unused.append(f"{name}: {_why_unused(outcomes[0])}")
    if unused and not labels:
        raise GalleryError(f"no good pass to enrol. {unused[0]} `treadid inspect` shows the steps")
    for line in unused:
        tell(f"Skipped {line}")
    return labels


def gather_live(
    recogniser: Recogniser,
    name: str,
    outcomes: Iterable[Outcome],
    wanted: int | None,
    one_step: bool,
    tell: Tell,
) -> list[Pass]:
    """Take passes until `wanted` of them, or else enough, are one person's, or until Ctrl-C."""
    passes: list[Pass] = []
    try:
        for outcome in outcomes:
            if not (usable := passes_to_enrol([outcome], one_step)):
                tell(f"Not used: {_why_unused(outcome)}")
                continue
            passes += usable
            advice = recogniser.assess(passes, name)
            if doubt := next((out.why for out in advice.left_out if outcome in out.walk), None):
                tell(f"Walk {len(walks_of(passes))} is set aside. {doubt}")
                continue
            good = len(advice.kept)
            if good >= wanted if wanted else advice.enough:
                break
            tell(f"Pass {good} is good. {f'{wanted - good} to go.' if wanted else advice.message}")
    except KeyboardInterrupt:
        if not passes:
            raise
    return passes


def _why_unused(outcome: Outcome) -> str:
    if isinstance(outcome, Rejection):
        return explain(outcome.reason)
    return "Only one step was good, and enrolment needs two in a row (or --one-step)."
