"""Times the stages of a decision, and searching and opening a very large gallery.

`treadid bench` races a decision against the paper's network. Here the peer runs treadid's own,
which shows how much of the gain is due to the code.
"""

import argparse
import os
from collections.abc import Sequence
from functools import partial
from statistics import fmean

# Both sides race on one thread, as under the `treadid` command. NumPy reads this on import.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from treadid.bench import workload
from treadid.bench.timing import Figures, median_ms, race
from treadid.gait.analysis import analyse
from treadid.gait.crossings import judge
from treadid.gait.features import MIRRORED, features_of
from treadid.gait.step import Pass, Step
from treadid.model.inputs import Floats32
from treadid.recognition.probes import probe_of
from treadid.recognition.recogniser import Recogniser
from treadid.recognition.roster import SHORTLIST_ROWS_A_PERSON
from treadid.scoring.embeddings import FULL_COVERAGE, Probe
from treadid.scoring.scorer import Scorer
from treadid.signals import CHANNELS, FZ, Floats
from treadid_training.bench_peer import Peer, embed
from treadid_training.recipes.default.network import INPUTS, GaitNetwork
from treadid_training.recipes.default.recipe import ARCHITECTURE

SEARCH_QUERIES = 20
EXACT_ROWS = 1000  # templates scored at a time
OWN_ROWS = [CHANNELS.index(name) for name in INPUTS.channels + INPUTS.optional_channels]
MIRROR = np.where(np.isin(CHANNELS, MIRRORED), -1.0, 1.0)[:, None]


class SameNetworkPeer(Peer):
    """SciPy and torch with treadid's own network, and one matrix product for the search."""

    def __init__(self, rate_hz: float, templates: Floats32) -> None:
        super().__init__(rate_hz, len(templates))
        self._own, self._templates = GaitNetwork(**ARCHITECTURE).eval(), templates

    def decide_alike(self, steps: Sequence[Step]) -> int:
        (query,) = embed(self._own, *self.own_inputs(steps))
        return int(np.argmax(self._templates @ query))

    def own_inputs(self, steps: Sequence[Step]) -> tuple[Floats, Floats]:
        """Return the curves and the context that treadid's network reads of two steps."""
        feet = sorted(steps, key=lambda step: step.side)
        stances = [self._stance(step.loads.T, INPUTS.frames) for step in feet]
        curves = np.stack([stances[0][0], MIRROR * stances[1][0]])
        times_s = np.array([step.start_s + at for step, (_, at) in zip(feet, stances, strict=True)])
        stance_s, apart_s = times_s[:, 1] - times_s[:, 0], np.abs(times_s[1] - times_s[0])
        weight_n = curves[:, FZ, 1:].mean(axis=1) @ stance_s / apart_s.sum()
        return curves[:, OWN_ROWS], np.array([*stance_s, apart_s[0], weight_n, 1])


def simulated_pass(seed: int = 0) -> Pass:
    return analyse(workload.two_steps(seed)).passes[0]


def stages(population: workload.Population, people: int) -> Figures:
    """Time a decision against the peer, and then its three dearest stages."""
    recording, judged = workload.two_steps(), simulated_pass()
    gate = partial(judge, workload.contacts_of(recording), recording.layout)
    peer = SameNetworkPeer(recording.layout.rate_hz, population.gaits(people))
    with population.temporary_home(people) as home, Recogniser.open(home) as recogniser:
        curves = partial(features_of, [judged], recogniser.model.frames)
        network = partial(recogniser.model.embed, curves())
        return race(
            "decision",
            lambda: recogniser.identify(gate()[0]),
            partial(peer.decide_alike, judged.steps),
        ) | median_ms({"gate_ms": gate, "curves_ms": curves, "network_ms": network})


def search(population: workload.Population, people: int) -> Figures:
    """Time the search against the least that NumPy must do: one product with the templates."""
    model, members = population.model, [member.steps for member in population.members(people)]
    templates = Scorer(model.info, model.step_values, FULL_COVERAGE, members, 0).templates(members)
    probes = [probe_of(model, simulated_pass(seed)) for seed in range(SEARCH_QUERIES)]
    means = templates.means.reshape(people, -1)

    def feet(probe: Probe) -> Floats32:
        return probe.foot_means(templates.plda.project(probe.embeddings))

    def agrees(probe: Probe) -> bool:
        """Say whether the search's shortlist holds the two templates that are truly closest."""
        exact = np.concatenate(
            [
                templates.gait_ratios(feet(probe), probe.counts, rows)[0]
                for rows in np.array_split(np.arange(people), -(-people // EXACT_ROWS))
            ]
        )
        return bool(np.isin(exact.argsort()[-2:], ours(probe)[0]).all())

    ours = partial(templates.search, count=2 * SHORTLIST_ROWS_A_PERSON)
    query = feet(probes[0]).ravel()
    figures = race("search", partial(ours, probes[0]), lambda: (means @ query).argpartition(-2))
    return figures | {"search_agreement_percent": 100 * fmean(map(agrees, probes))}


def first_decision(population: workload.Population, people: int) -> Figures:
    """Time the way from a closed gallery to its first decision."""
    judged = simulated_pass()
    with population.temporary_home(people) as home:

        def open_and_decide() -> None:
            with Recogniser.open(home) as recogniser:
                recogniser.identify(judged)

        return median_ms({"open_ms": open_and_decide}, rounds=3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=1000, help="the gallery of the decision")
    parser.add_argument("--large", type=int, default=100_000, help="the very large gallery")
    sizes, population = parser.parse_args(), workload.Population()
    for measure, people in (
        (stages, sizes.people),
        (search, sizes.large),
        (first_decision, sizes.large),
    ):
        print(f"Among {people:,} people:")
        for name, value in measure(population, people).items():
            print(f"  {name:28}{value:10.3f}", flush=True)


if __name__ == "__main__":
    main()
