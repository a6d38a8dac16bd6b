"""The answer to a crossing, as plain data. `recognition/decider.py` makes it."""

from dataclasses import dataclass, field
from typing import Any, Literal
from uuid import UUID

from treadid.gait.provenance import Provenance
from treadid.gait.step import Pass


@dataclass(frozen=True)
class Candidate:
    """One of the people who scored highest."""

    person: str
    score: float


@dataclass(frozen=True)
class Decision:
    """Who walked, or that they are unknown, or why the crossing could not be used."""

    decision: Literal["match", "unknown", "rejected"]
    person: str | None = None  # only a match carries a name
    score: float | None = None  # a log-likelihood ratio: higher is closer
    steps: int = 0  # 2, or 1 for a lone step, or 0 if rejected
    crossing: int = 1  # counts the crossings of one file or stream
    direction: str | None = None
    reason: str | None = None  # a documented code for why nobody was named
    threshold: float | None = None  # the score that a match needs
    simulated: bool = False
    candidates: tuple[Candidate, ...] | None = None
    person_id: str | None = None
    # One pass, despite the public name: the latest of the crossing.
    walk: Pass | None = field(default=None, repr=False, compare=False)
    crossing_id: UUID | None = field(default=None, repr=False, compare=False)
    # Also passes: all those of the crossing so far, so that a card can be checked against them.
    walks: tuple[Pass, ...] = field(default=(), repr=False, compare=False)
    repeated: bool = False  # an earlier decision on this crossing already gave its answer
    withheld_id: str | None = field(default=None, repr=False)  # who matched, but is suspended
    provenance: Provenance | None = field(default=None, repr=False, compare=False)

    @property
    def notes(self) -> list[str]:
        """What was assumed or repaired in reading the crossing's file."""
        return list(self.provenance.notes) if self.provenance else []

    def as_dict(self) -> dict[str, Any]:
        """Return the fields of a `--json` line."""
        line: dict[str, Any] = {
            "decision": self.decision,
            "person": self.person,
            "score": self.score,
            "steps": self.steps,
            "crossing": self.crossing,
            "direction": self.direction,
            "reason": self.reason,
            "threshold": self.threshold,
            "simulated": self.simulated,
            "repeated": self.repeated,
            "notes": self.notes,
        }
        if self.candidates is not None:
            line["candidates"] = [{"person": c.person, "score": c.score} for c in self.candidates]
        return line
