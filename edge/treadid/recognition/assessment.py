"""Sorts the passes offered for an enrolment: which are the person's, and who else they resemble."""

from collections.abc import Collection, Sequence
from functools import partial, reduce
from itertools import chain

from treadid.gait.step import Pass
from treadid.recognition.enrolment import (
    MAX_ENROLLED_PASSES,
    Advice,
    LeftOut,
    looks_like,
    progress_of,
)
from treadid.recognition.likeness import REFERENCE_WALKS, Agreement, walk_probe
from treadid.recognition.probes import aligned, refusal
from treadid.recognition.roster import Hit, Roster
from treadid.recognition.verdict import REASONS
from treadid.recognition.walks import Walk, is_copy, walks_of
from treadid.scoring.probe import Probe
from treadid.scoring.steps import evenly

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
        walks = sorted(walks_of(passes), key=len)
        for place, walk in enumerate(walks):
            taken.update(evenly(walk, (room - len(taken)) // (len(walks) - place)))
        if surplus := [some for some in passes if some not in taken]:
            why = (
                f"{len(surplus)} of the {len(passes)} passes given were not needed: "
                f"a person has at most {MAX_ENROLLED_PASSES}."
            )
            self._left_out.append(LeftOut(surplus, why))
        return [some for some in passes if some in taken]

    def _readable(self, passes: list[Pass]) -> tuple[list[Walk], list[Probe]]:
        walks, probes = [], []
        for walk in walks_of(passes):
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
        references = evenly(walks_of(self._earlier), REFERENCE_WALKS)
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
        self._left_out += [LeftOut(walk, why) for walk in walks_of(passes)]


def _together(so_far: Probe, later: Probe) -> Probe:
    return so_far.joined(aligned(later, so_far))
