"""A gallery enrolled on one kind of plate, walked over on another."""

from dataclasses import replace

import pytest

from benchmarks.real_steps import on
from testbed.harness import ROOT
from tests.recognition.walkers import NAMES, pass_of, passes_of, verify
from treadid.recognition.recogniser import Recogniser
from treadid.signals import ChannelSet


@pytest.fixture(scope="module", params=ChannelSet)
def enrolled(request, tmp_path_factory):
    with Recogniser.open(tmp_path_factory.mktemp("home")) as recogniser:
        for number, name in enumerate(NAMES):
            recogniser.enroll(name, [on(w, request.param) for w in passes_of(number)], force=True)
        yield recogniser, request.param


@pytest.mark.parametrize("steps", [1, 2])
@pytest.mark.parametrize("walked_on", ChannelSet)
def test_a_walk_scores_by_the_channels_that_both_have(enrolled, walked_on, steps):
    recogniser, enrolled_on = enrolled
    walk = on(pass_of(1, 9), walked_on, steps)
    fuller, poorer = (recogniser.identify(some, 3) for some in (walk, on(walk, enrolled_on, steps)))
    assert fuller.candidates[0].person == NAMES[1]
    assert verify(recogniser, NAMES[1], walk).score == pytest.approx(fuller.score, abs=1e-3)
    if steps == 2:  # alone, a foot whose side is known meets half a template
        assert fuller.decision == poorer.decision
        assert fuller.score == pytest.approx(poorer.score, abs=0.2)


@pytest.mark.parametrize("side_known", [True, False])
@pytest.mark.parametrize("channels", ChannelSet)
def test_a_model_that_needs_shear_rejects_just_the_plates_without_it(
    recogniser, channels, side_known
):
    recogniser.use_model(ROOT / "tests" / "released" / "0.1" / "model.onnx")
    whole = pass_of(1, 9)
    steps = tuple(replace(step, channels=channels, side_known=side_known) for step in whole.steps)
    decision = recogniser.identify(replace(whole, steps=steps), candidates=1)
    if channels.has_shear:
        assert decision.candidates[0].person == NAMES[1]
    else:
        assert (decision.decision, decision.reason) == ("rejected", "needs_channels")
