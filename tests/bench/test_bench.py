"""That the benchmark measures the right work. No test judges a time."""

import numpy as np
import pytest

from benchmarks import decision
from testbed.harness import invoke_json
from treadid import core
from treadid.bench import workload
from treadid.gait.analysis import analyse
from treadid.gait.features import features_of
from treadid.gait.tracker import GaitTracker
from treadid.model.inputs import graph_inputs
from treadid.model.runtime import Model
from treadid.settings import Settings
from treadid.sources.devices.bridge import BridgeStream
from treadid.sources.source import SourceHealth
from treadid_training.recipes.default.network import INPUTS


@pytest.fixture(scope="module")
def walk():
    return analyse(workload.two_steps()).passes[0]


@pytest.fixture(scope="module")
def peer(walk):
    model = Model.shipped()
    return decision.SameNetworkPeer(2000, model.embed(features_of([walk], model.frames)))


def test_the_peer_does_the_same_preprocessing(peer):
    stances = [contact.loads for contact in workload.contacts_of(workload.two_steps())]
    ours = np.stack([core.normalise(loads, 2000).curves for loads in stances])
    peers = peer.preprocess(stances)
    np.testing.assert_allclose(peers[:, :6], ours[:, :6], atol=1e-5)
    # It saves a second filter call by trimming the centre of pressure afterwards.
    np.testing.assert_allclose(peers[:, 6:], ours[:, 6:], atol=0.005)


def test_the_second_peer_feeds_the_shipped_kind_of_network_as_treadid_does(peer, walk):
    model = Model.shipped()
    ours = graph_inputs(model.info.inputs, features_of([walk], model.frames))
    curves, context = peer.own_inputs(walk.steps)
    np.testing.assert_allclose(curves, ours["curves"][0], atol=0.005)
    np.testing.assert_allclose(context, ours["context"][0], rtol=1e-5)
    assert (model.info.inputs, peer.decide_alike(walk.steps)) == (INPUTS, 0)


def test_the_stream_holds_its_walks():
    health, tracker = SourceHealth(), GaitTracker()
    blocks = BridgeStream(Settings()).feed(workload.stream(15), health)
    assert [len(walk.steps) for block in blocks for walk in tracker.feed(block)] == [2, 2, 2]
    assert (sum(len(block.loads) for block in blocks), health.lost_samples) == (30_000, 0)


@pytest.mark.slow
def test_reports_speedups_with_the_times_behind_them():
    (line,) = invoke_json("bench", "--scale", 0.05)
    for name in ("preprocess", "decision"):
        speedups = [line[f"{name}{which}_speedup"] for which in ("_least", "", "_most")]
        assert speedups == sorted(speedups)
        assert line[f"{name}_speedup"] == line[f"{name}_peer_ms"] / line[f"{name}_ms"]
    assert line["decision_people"] == 50
    assert line["refit_ms"] > 0


@pytest.mark.slow
def test_the_developers_races_run_and_the_search_finds_the_closest():
    population = workload.Population()
    figures = decision.stages(population, 50) | decision.search(population, 5000)
    for name in ("decision", "search"):
        speedups = [figures[f"{name}{which}_speedup"] for which in ("_least", "", "_most")]
        assert speedups == sorted(speedups)
        assert figures[f"{name}_speedup"] == figures[f"{name}_peer_ms"] / figures[f"{name}_ms"]
    assert figures["search_agreement_percent"] == 100
