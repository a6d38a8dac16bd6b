"""The measures that time a function. Each returns its figures by their `--json` names."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from operator import itemgetter
from pathlib import Path
from statistics import fmean

import numpy as np

from treadid import core
from treadid.bench import workload
from treadid.bench.peer import PlainStack
from treadid.bench.timing import Job, median_ms
from treadid.gait.crossings import judge
from treadid.gait.features import features_of
from treadid.gait.step import Pass, Rejection
from treadid.gait.tracker import GaitTracker
from treadid.gallery.store import Store
from treadid.gallery.templates import Entry
from treadid.model.inputs import Floats32
from treadid.recognition.probes import probe_of
from treadid.recognition.recogniser import Recogniser
from treadid.recognition.roster import SHORTLIST_ROWS_A_PERSON, Roster
from treadid.scoring.coverage import EVERYTHING
from treadid.scoring.probe import Probe
from treadid.scoring.scorer import Scorer
from treadid.settings import Settings
from treadid.sources.base import SourceHealth
from treadid.sources.bridge import BridgeStream

Figures = dict[str, float | None]
RUNS, RUN_ROUNDS = 5, 10
READ_BYTES = 1 << 16
SEARCH_QUERIES = 20
EXACT_ROWS = 1000  # scored at a time


@contextmanager
def crowded_home(crowd: workload.Population, people: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="treadid-bench-") as folder:
        with Store.open(folder) as store:
            crowd.enrol(store, people)
        yield Path(folder)


def _race(name: str, ours: Job, peer: Job | None) -> Figures:
    """Return the times of the run with the median speed-up, and the range over all runs."""
    if peer is None:
        unknown = dict.fromkeys(["peer_ms", "speedup", "least_speedup", "most_speedup"])
        figures: Figures = {**median_ms({"ms": ours}), **unknown}
    else:
        runs = [median_ms({"ms": ours, "peer_ms": peer}, RUN_ROUNDS) for _ in range(RUNS)]
        runs = [run | {"speedup": run["peer_ms"] / run["ms"]} for run in runs]
        runs.sort(key=itemgetter("speedup"))
        span = {"least_speedup": runs[0]["speedup"], "most_speedup": runs[-1]["speedup"]}
        figures = {**runs[RUNS // 2], **span}
    return {f"{name}_{key}": value for key, value in figures.items()}


def _pass(seed: int = 0) -> Pass:
    recording = workload.walk(seed)
    (walk,) = judge(workload.contacts_of(recording), recording.layout)
    assert isinstance(walk, Pass)
    return walk


def preprocess(peer: PlainStack | None) -> Figures:
    recording = workload.walk()
    stances = [contact.loads for contact in workload.contacts_of(recording)]
    rate_hz = recording.layout.rate_hz
    return _race(
        "preprocess",
        lambda: [core.normalise(loads, rate_hz) for loads in stances],
        partial(peer.preprocess, stances) if peer else None,
    )


def decision(peer: PlainStack | None, home: Path) -> Figures:
    """From two finished contacts, through the quality gate, to a name."""
    recording = workload.walk()
    contacts, walk = workload.contacts_of(recording), _pass()
    stances, steps = [contact.loads for contact in contacts], walk.steps
    with Recogniser.open(home) as recogniser:
        model = recogniser.model
        features = features_of([walk], model.frames)

        def gate() -> Pass | Rejection:
            return judge(contacts, recording.layout)[0]

        def decide() -> object:
            return recogniser.identify(gate())

        parts: dict[str, Job] = {
            "decision_gate_ms": gate,
            "decision_curves_ms": partial(features_of, [walk], model.frames),
            "decision_network_ms": partial(model.embed, features),
        }
        return (
            _race("decision", decide, partial(peer.decide, stances) if peer else None)
            | _race("same_network", decide, partial(peer.decide_alike, steps) if peer else None)
            | median_ms(parts, RUN_ROUNDS)
        )


def stream(duration_s: int) -> Figures:
    wire = workload.stream(duration_s)

    def bytes_to_steps() -> None:
        bridge, health, tracker = BridgeStream(Settings()), SourceHealth(), GaitTracker()
        for at in range(0, len(wire), READ_BYTES):
            for block in bridge.feed(wire[at : at + READ_BYTES], health):
                tracker.feed(block)

    stream_ms = median_ms({"stream": bytes_to_steps}, rounds=7)["stream"]
    return {"stream_ms": stream_ms, "stream_times_real_time": 1000 * duration_s / stream_ms}


def refit(crowd: workload.Population, people: int) -> Figures:
    """All that a door does after its people change, for every kind of floor."""
    members = enumerate(crowd.members(people))
    entries = [Entry(str(n), str(n), workload.PASSES_EACH, 0, 1, m.to_bytes()) for n, m in members]
    roster = Roster(crowd.model).updated(entries)
    return {**median_ms({"refit_ms": lambda: roster.refitted(today=0).prepare()}, rounds=3)}


def search(crowd: workload.Population, people: int) -> Figures:
    """The peer is the least that NumPy must do: one product with the templates' mean steps."""
    model, members = crowd.model, [member.steps for member in crowd.members(people)]
    templates = Scorer(model.info, model.step_values, EVERYTHING, members, 0).templates(members)
    probes = [probe for seed in range(SEARCH_QUERIES) if (probe := probe_of(model, _pass(seed)))]
    means = templates.means.reshape(people, -1)

    def feet(probe: Probe) -> Floats32:
        return probe.foot_means(templates.plda.project(probe.embeddings))

    def agrees(probe: Probe) -> bool:
        """Whether the two closest gaits are among those that the search scores exactly."""
        exact = np.concatenate(
            [
                templates.gait_ratios(feet(probe), probe.counts, rows)[0]
                for rows in np.array_split(np.arange(people), -(-people // EXACT_ROWS))
            ]
        )
        return bool(np.isin(exact.argsort()[-2:], ours(probe)[0]).all())

    ours = partial(templates.search, count=2 * SHORTLIST_ROWS_A_PERSON)
    query = feet(probes[0]).ravel()
    figures = _race("search", partial(ours, probes[0]), lambda: (means @ query).argpartition(-2))
    return figures | {"search_agreement_percent": 100 * fmean(map(agrees, probes))}


def opening(home: Path) -> Figures:
    """From a closed gallery to its first decision."""
    walk = _pass()

    def open_and_decide() -> None:
        with Recogniser.open(home) as recogniser:
            recogniser.identify(walk)

    return {**median_ms({"open_ms": open_and_decide}, rounds=3)}
