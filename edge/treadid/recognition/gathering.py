"""Collects the passes for an enrolment, from recordings or as they are walked."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from uuid import UUID

from treadid.errors import GalleryError
from treadid.gait.step import Pass, Rejection
from treadid.recognition.enrolment import Enrolment, passes_to_enrol, provenances_of
from treadid.recognition.recogniser import Recogniser
from treadid.recognition.verdict import explain
from treadid.recognition.walks import walks_of

Outcome = Pass | Rejection
Tell = Callable[[str], object]


def enrol_recorded(
    recogniser: Recogniser,
    name: str,
    recordings: Iterable[tuple[str, Sequence[Outcome]]],
    consent: str | None,
    force: bool,
    one_step: bool,
    tell: Tell,
) -> Enrolment:
    """Enrol the usable passes of named recordings. `tell` is given their readers' notes."""
    labels: dict[Pass, str] = {}
    unused: list[str] = []
    notes: list[str] = []
    for recording, outcomes in recordings:
        for file in provenances_of(passes_to_enrol(outcomes, one_step)):
            file.refuse_guesses()  # now, or the error would repeat a note
        for file in provenances_of(outcomes):
            file.tell(tell)
            notes += file.named_notes
        for label, crossing in _crossings(recording, outcomes):
            usable = passes_to_enrol(crossing, one_step)
            labels |= dict.fromkeys(usable, label)
            if not usable:
                unused.append(f"{label}: {_why_unused(crossing[0])}")
    if unused and not labels:
        raise GalleryError(f"no good pass to enrol. {unused[0]} `treadid inspect` shows the steps")
    done = recogniser.enroll(name, list(labels), consent, force, labels=labels)
    return replace(done, left_out=(*unused, *done.left_out), notes=tuple(dict.fromkeys(notes)))


def _crossings(recording: str, outcomes: Sequence[Outcome]) -> Iterator[tuple[str, list[Outcome]]]:
    """Yield each crossing's outcomes, after the words to find it by."""
    crossings: dict[tuple[UUID | None, int], list[Outcome]] = {}
    for outcome in outcomes:
        crossings.setdefault((outcome.crossing_id, outcome.crossing), []).append(outcome)
    for (_, number), crossing in crossings.items():
        yield (recording if len(crossings) == 1 else f"{recording}, crossing {number}"), crossing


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
