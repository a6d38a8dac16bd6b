"""The shipped model on real people of a lab that it never saw. All are same-day figures."""

import numpy as np
import pytest

from benchmarks import door
from benchmarks.real_steps import dataset_people
from testbed.harness import invoke_json
from treadid.datasets.format import load_dataset
from treadid.gait.step import Pass
from treadid.gallery.store import Store
from treadid.model.runtime import Model
from treadid.recognition.recogniser import Recogniser


@pytest.fixture(scope="module")
def gaitrec(data):
    return load_dataset(data / "curves" / "gaitrec140.npz")


@pytest.fixture(scope="module")
def walkers(gaitrec):
    """All weigh the same, so that only their gait can tell them apart."""
    return {name: own for name, (own,) in dataset_people(gaitrec, equal_weights=True).items()}


def test_it_is_small():
    assert len(Model.shipped().content) < 2_000_000


def test_it_ranks_people_of_another_lab(data):
    (figures,) = invoke_json("evaluate", data / "curves" / "gaitrec140.npz")
    assert figures["rank1"] >= 97
    assert figures["eer"] <= 3.0
    assert figures["named_at_fpir_1"] >= 70


@pytest.fixture(scope="module", params=[("left", "right"), ("left",), ("right",)], ids="+".join)
def feet(request):
    return request.param


@pytest.fixture(scope="module")
def rates_by_size(walkers, feet):
    enrolled = {name: own[:3] for name, own in walkers.items()}
    later = {
        name: [[Pass(tuple(step for step in walk.steps if step.side in feet))] for walk in own[3:]]
        for name, own in walkers.items()
    }
    # At most half of those who walk are enrolled, so a gallery of 100 needs some who only fill it.
    fewer = dict(list(later.items())[:80])
    return {
        size: door.rates(Model.shipped(), enrolled, fewer if size == 100 else later, size, count)
        for size, count in ((1, 100), (10, 20), (100, 8))
    }


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 10, 100])
def test_its_thresholds_keep_strangers_out(rates_by_size, size):
    assert rates_by_size[size].strangers_named <= 1


@pytest.mark.parametrize("size", [1, 10, 100])
def test_its_thresholds_let_the_enrolled_in(rates_by_size, feet, size):
    assert rates_by_size[size].named >= (60 if len(feet) == 1 else 70)


@pytest.mark.parametrize("size", [1, 10, 100])
def test_a_card_is_confirmed_for_its_holder_and_not_for_a_thief(rates_by_size, size):
    assert rates_by_size[size].cards_confirmed >= rates_by_size[size].named
    assert rates_by_size[size].thieves_confirmed <= 1.5  # 1%, within the chance of 480 tries


@pytest.mark.parametrize("size", [10, 100])
def test_they_hold_at_the_door_even_if_everyone_weighs_the_same(walkers, home, size):
    enrolled = list(walkers)[:size]
    with Store.open(home) as store, store.transaction():
        for name in enrolled:
            store.add_passes(store.add_person(name).id, walkers[name][:3])
    with Recogniser.open(home) as recogniser:
        own = [
            recogniser.identify(walk).person == name
            for name in enrolled
            for walk in walkers[name][3:]
        ]
        strangers = [
            recogniser.identify(walk).person for own in [*walkers.values()][size:] for walk in own
        ]
    assert np.mean(own) >= 0.7
    assert np.mean([name is not None for name in strangers]) <= 0.02
