"""Decide on real people's passes by the device's own templates and thresholds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treadid.datasets.format import Dataset
from treadid.gait.step import Pass, Side, Step
from treadid.model.scoring import Scorer
from treadid.recognition.follower import LOOK_SHARE
from treadid.recognition.templates import Table, pack_templates, query_of, reading_of
from treadid.signals import FX, FZ, LOADS, MX, ChannelSet

STRANGER_PERCENT = 1.0 * LOOK_SHARE  # the default setting, as one pass meets it
RATE_HZ, STANCE_S, STEP_S, WEIGHT_N = 500.0, 0.7, 0.57, 700.0
MARGIN_SAMPLES = 5

People = Mapping[str, Sequence[Pass]]


class DoorRates(NamedTuple):
    strangers_named: float  # in percent, as are the others
    enrolled_first: float
    enrolled_named: float
    enrolled_misnamed: float


class Queries:
    """Passes of one view, embedded once for many galleries."""

    def __init__(self, scorer: Scorer, people: People) -> None:
        walks = [walk for own in people.values() for walk in own]
        self.person = np.repeat(list(people), list(map(len, people.values())))
        self._scorer, self._reading = scorer, reading_of(scorer, walks[0])
        self._vectors = np.array([query_of(scorer, walk) for walk in walks])

    def decide(self, gallery: Mapping[str, bytes]) -> tuple[NDArray[np.str_], NDArray[np.bool_]]:
        """Return each query's closest person, and whether they are named."""
        table = Table(self._scorer, list(gallery.values()), self._reading.view)
        scores, size = table.scores(self._vectors), len(gallery)
        limits = [
            table.threshold(r, STRANGER_PERCENT, size, self._reading.steps) for r in range(size)
        ]
        best, ranked = scores.argmax(axis=1), np.sort(scores, axis=1)
        lead = ranked[:, -1] - ranked[:, -2] if size > 1 else np.inf
        named = (ranked[:, -1] >= np.take(limits, best)) & (lead >= self._scorer.margin)
        return np.array(list(gallery))[best], named

    def rates(self, galleries: Iterable[Mapping[str, bytes]]) -> DoorRates:
        rates = []
        for gallery in galleries:
            closest, named = self.decide(gallery)
            right, enrolled = closest == self.person, np.isin(self.person, list(gallery))
            theirs = (outcome[enrolled] for outcome in (right, named & right, named & ~right))
            rates.append([100 * outcome.mean() for outcome in (named[~enrolled], *theirs)])
        return DoorRates(*np.mean(rates, axis=0).tolist())


def enrolled(scorer: Scorer, people: People) -> dict[str, bytes]:
    return {name: pack_templates(scorer, walks) for name, walks in people.items()}


def galleries(
    everyone: Mapping[str, bytes], size: int, draws: int, tested: Sequence[str] = ()
) -> list[dict[str, bytes]]:
    drawn = _drawn(list(everyone), size, draws, tested)
    return [{name: everyone[name] for name in names} for names in drawn]


def _drawn(people: Sequence[str], size: int, draws: int, tested: Sequence[str]) -> list[list[str]]:
    """Half of the `tested` at most are enrolled, so that the rest can be strangers."""
    random, others = np.random.default_rng(0), [name for name in people if name not in tested]
    some = min(size, len(tested) // 2)
    parts = [(tested, some), (others, size - some)]
    return [
        [str(name) for pool, count in parts for name in random.choice(pool, count, replace=False)]
        for _ in range(draws)
    ]


def some_of(
    people: People, passes: slice, channels: ChannelSet = ChannelSet.SIX_AXIS, steps: int = 2
) -> People:
    """Return these passes of everyone, as plates with no more than these channels give them."""
    return {
        name: [on(walk, channels, steps) for walk in own[passes]] for name, own in people.items()
    }


def on(walk: Pass, channels: ChannelSet, steps: int = 2) -> Pass:
    """Fz alone never shows the side, and the centre of pressure does only for two steps."""
    shown = channels.has_shear or (channels.has_cop and steps == 2)
    return Pass(
        tuple(
            replace(step, channels=step.channels & channels, side_known=step.side_known and shown)
            for step in walk.steps[:steps]
        )
    )


def passes_by_person(dataset: Dataset) -> dict[str, list[Pass]]:
    """Turn curves of the three forces in body weights back into passes.

    Everyone gets the same weight and timing, so that only their gait can tell them apart.
    """
    return {
        str(name): [
            Pass((_step(left, "left"), _step(right, "right")))
            for left, right in dataset.curves[dataset.person == name]
        ]
        for name in dataset.people
    }


def _step(forces: NDArray[np.float32], side: Side) -> Step:
    samples = round(STANCE_S * RATE_HZ)
    time = np.arange(-MARGIN_SAMPLES, samples + MARGIN_SAMPLES + 1) / samples
    frames, loads = np.linspace(0, 1, forces.shape[1]), np.zeros((len(time), len(LOADS)))
    loads[:, :MX] = np.transpose([np.interp(time, frames, curve, 0, 0) for curve in forces])
    loads *= WEIGHT_N
    loads[:, FX] *= -1 if side == "right" else 1
    start_s, peak_n = STEP_S * (side == "right"), loads[:, FZ].max()
    return Step(1, RATE_HZ, start_s, start_s + STANCE_S, peak_n, side, loads, ChannelSet.FORCES)
