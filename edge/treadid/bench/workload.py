"""The benchmark's inputs: a pass, a stream and galleries, all simulated."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from treadid import core
from treadid.gait.analysis import analyse
from treadid.gallery.clock import DAY_S
from treadid.gallery.store import Store
from treadid.model.inputs import Floats32
from treadid.model.runtime import Model
from treadid.recognition.probes import probe_of
from treadid.recognition.roster import Member, stamp_of
from treadid.scoring.embeddings import FULL_COVERAGE, embedded_steps
from treadid.scoring.weight import STRIDE_ERROR
from treadid.signals import RecordedLoads
from treadid.simulator import Walker
from treadid.simulator.bridge import load_digitiser
from treadid.simulator.crossing import NOISE

CROSSING_EVERY_S = 5  # a busy door
MODEL_WALKERS = 200
CHUNK_PEOPLE = 10_000
PASSES_EACH = 3
STEP_NOISE = 0.5  # a step's deviation from its person's mean, as a share of that between people


def two_steps(seed: int = 0) -> RecordedLoads:
    """Return one simulated walker's two steps on two plates, at 2000 Hz."""
    return Walker(0).walk(seed)


def contacts_of(recording: RecordedLoads) -> list[core.Contact]:
    detector = core.StanceDetector(recording.layout.rate_hz, len(recording.layout.plates))
    return detector.feed(0, recording.loads)


def stream(duration_s: int) -> bytes:
    """Return the bytes that a bridge sends while someone crosses every few seconds."""
    recording = two_steps()
    samples = round(CROSSING_EVERY_S * recording.layout.rate_hz)
    loads = NOISE * np.random.default_rng(0).standard_normal((samples, *recording.loads.shape[1:]))
    loads[: len(recording.loads)] = recording.loads
    digitiser = load_digitiser(recording.layout)
    description, counts = core.encode_description(digitiser.description), digitiser.counts(loads)
    quarter = round(recording.layout.rate_hz / 4)
    return b"".join(
        description + core.encode_samples(0, first, counts[first % samples :][:quarter])
        for first in range(0, 4 * duration_s * quarter, quarter)
    )


class Population:
    """Invents any number of people, whose embeddings vary like those of simulated walkers.

    Only a few hundred walkers are simulated, since a hundred thousand would take too long.
    """

    def __init__(self) -> None:
        self.model = Model.shipped()
        crossings = (analyse(Walker(seed).walk()).passes for seed in range(1, MODEL_WALKERS + 1))
        probes = [probe_of(self.model, passes[0]) for passes in crossings if passes]
        pairs = [probe for probe in probes if probe and len(probe.feet) == 2]
        self._known = np.array([probe.embeddings[np.argsort(probe.feet)] for probe in pairs])
        self._log_weights = np.array([probe.log_weight for probe in pairs])

    def gaits(self, people: int, seed: int = 0) -> Floats32:
        """Return a row for each person: their mean embeddings of both feet, side by side."""
        known = self._known.reshape(len(self._known), -1)
        deviations = (known - known.mean(axis=0)) / np.float32(len(known) ** 0.5)
        blends = np.random.default_rng(seed).standard_normal((people, len(known)), np.float32)
        return known.mean(axis=0) + blends @ deviations

    def members(self, people: int) -> list[Member]:
        random, members = np.random.default_rng(0), []
        noise, feet = STEP_NOISE * self._known.std(axis=0), np.tile([0, 1], PASSES_EACH)
        for first in range(0, people, CHUNK_PEOPLE):
            count = min(CHUNK_PEOPLE, people - first)
            gaits = self.gaits(count, seed=first).reshape(count, 2, -1)[:, feet]
            gaits += noise[feet] * random.standard_normal(gaits.shape, np.float32)
            steps = embedded_steps(gaits, feet)
            log_weights = random.normal(self._log_weights.mean(), self._log_weights.std(), count)
            steps["log_weight"], steps["weight_error"] = log_weights[:, None], STRIDE_ERROR
            steps["day"] = time.time() / DAY_S
            members += [
                Member(log_weight, FULL_COVERAGE, FULL_COVERAGE, own)
                for log_weight, own in zip(log_weights.tolist(), steps, strict=True)
            ]
        return members

    @contextmanager
    def temporary_home(self, people: int) -> Iterator[Path]:
        """Yield a home folder with that many people, one of whom is the walker of `two_steps`."""
        with tempfile.TemporaryDirectory(prefix="treadid-bench-") as folder:
            with Store.open(folder) as store:
                self._enrol(store, people)
            yield Path(folder)

    def _enrol(self, store: Store, people: int) -> None:
        with store.transaction():
            for number in range(people - 1):
                store.add_person(f"Person {number}")
            entries = store.embeddings.load(stamp := stamp_of(self.model)).entries
            pairs = zip(entries, self.members(people - 1), strict=True)
            store.embeddings.save(stamp, (e._replace(packed=m.to_bytes()) for e, m in pairs))
            passes = [analyse(two_steps(seed)).passes[0] for seed in (1, 2, 3)]
            store.add_passes(store.add_person("Walker").id, passes)
