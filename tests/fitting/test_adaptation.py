import numpy as np
import pytest

from tests.support import invoke, invoke_json
from treadid.datasets.format import load_dataset
from treadid.errors import ModelError
from treadid.fitting import adaptation
from treadid.gait.step import Pass
from treadid.gallery.store import Store
from treadid.model.runtime import Model
from treadid.model.scoring import Scorer
from treadid.recognition.recogniser import Recogniser
from treadid.recognition.site_passes import site_passes
from treadid_training.default.measure.door import adapted, passes_by_person


@pytest.fixture(scope="module")
def gaitrec(data):
    return load_dataset(data / "curves" / "gaitrec140.npz")


@pytest.fixture(scope="module")
def walkers(gaitrec):
    return passes_by_person(gaitrec)


def enrol(home, passes):
    with Store.open(home) as store, store.transaction():
        for name, own in passes.items():
            store.add_passes((store.find(name) or store.add_person(name)).id, own)


def first(walkers, people, passes):
    return {name: own[passes] for name, own in list(walkers.items())[:people]}


def test_adapting_helps_and_can_be_undone(home, walkers):
    enrolled = first(walkers, 60, slice(3))
    enrol(home, enrolled)
    with Recogniser.open(home) as door:

        def decide(names, passes):
            return [door.identify(walk) for name in names for walk in walkers[name][passes]]

        before = decide(enrolled, slice(3, 5))
        (report,) = invoke_json("adapt")
        assert (report["applied"], report["same_day"], report["people"]) == (True, True, 60)
        assert report["after"]["eer"] < report["before"]["eer"]

        after = decide(enrolled, slice(3, 5))
        right = [
            np.mean([d.person for d in ds] == np.repeat([*enrolled], 2)) for ds in (before, after)
        ]
        assert right[1] >= right[0]
        assert after[0].score != before[0].score
        lone = [door.identify(Pass(walkers[name][3].steps[:1])).person == name for name in enrolled]
        assert np.mean(lone) >= 0.6

        assert invoke_json("adapt", "--undo") == [{"undone": True, "adapted": False}]
        assert decide(enrolled, slice(3, 5)) == before


def test_adapted_thresholds_hold_over_several_galleries(gaitrec, walkers):
    # One gallery is no measure: a single look-alike among 80 strangers is 1.25% by themselves.
    rates = adapted(gaitrec, walkers, size=60, draws=6)
    assert rates["adapted"].strangers_named <= 1
    assert rates["adapted"].enrolled_named > rates["shipped"].enrolled_named


def test_nothing_changes_unless_it_is_better(home, walkers):
    # Two passes that differ by a hair are matched perfectly as things are.
    def nudged(walk):
        steps = (type(step)(**vars(step) | {"loads": step.loads * 1.001}) for step in walk.steps)
        return Pass(tuple(steps))

    enrol(home, {name: [walk, nudged(walk)] for name, walk in first(walkers, 40, 0).items()})
    result = invoke("adapt")
    assert "nothing has changed" in result.stdout
    assert "same-day" in result.stderr
    result = invoke("adapt", "--undo")
    assert (result.exit_code, "no adaptation to undo" in result.stderr) == (1, True)


def test_a_pass_enrolled_twice_or_a_lone_step_is_no_second_pass(home, walkers):
    enrol(home, first(walkers, 11, slice(2)))
    own = list(walkers.values())[-1]
    enrol(home, {"Twice": [own[0], own[0], Pass(own[1].steps[:1])]})
    result = invoke("adapt")
    assert result.exit_code == 1
    assert "needs 12 people with two separate passes each, and the gallery has 11" in result.stderr


def test_passes_of_other_days_become_sessions(home, walkers, set_clock):
    enrol(home, first(walkers, 12, slice(2)))
    set_clock(3)
    enrol(home, first(walkers, 12, slice(2, 3)))
    with Store.open(home) as store:
        assert len(set(site_passes(store, 101).session)) == 2
    assert invoke_json("adapt")[0]["same_day"] is False


def test_no_one_is_scored_by_a_fit_that_met_them(gaitrec, monkeypatch):
    fitted, searched = [], []
    fit, search = adaptation._fit, adaptation.search
    monkeypatch.setattr(adaptation, "_fit", lambda *a: fitted.append(set(a[2].person)) or fit(*a))
    monkeypatch.setattr(
        adaptation,
        "search",
        lambda *a: searched.append((fitted[-1], set(a[0].person))) or search(*a),
    )
    adaptation.propose(Model.shipped(), gaitrec.subset(gaitrec.fold < 2))
    assert searched
    assert not any(met & tested for met, tested in searched)


def test_an_adaptation_of_another_model_is_ignored_and_a_newer_one_refused(gaitrec):
    model = Model.shipped()
    own = adaptation.propose(model, gaitrec.subset(gaitrec.fold < 2)).adaptation

    def scorer(**changes):
        return Scorer(model, own.model_copy(update=changes).model_dump_json().encode())

    assert scorer().adapted
    assert scorer(model="0" * 64).calibration == model.info.calibration
    with pytest.raises(ModelError, match="Upgrade"):
        scorer(version=3)
