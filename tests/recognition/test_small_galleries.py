"""The stranger rate is a ceiling however few are enrolled."""

from functools import cache

import numpy as np
import pytest

from benchmarks import door
from treadid.gait.analysis import analyse
from treadid.model.runtime import Model
from treadid.recognition.recogniser import Recogniser
from treadid.simulator import Walker


@cache
def walks(number, count):
    return [analyse(Walker(number).walk(seed, rate_hz=500)).passes[0] for seed in range(count)]


def test_someone_who_is_forgotten_is_not_named_as_the_one_who_stays(home):
    with Recogniser.open(home) as recogniser:
        for number in (1, 2):
            recogniser.enroll(f"Walker {number}", walks(number, 23)[:4], force=True)
        recogniser.store.forget(recogniser.store.named("Walker 2").id)
        named = [[recogniser.identify(walk).person for walk in walks(n, 23)[4:]] for n in (1, 2)]
    assert named == [["Walker 1"] * 19, [None] * 19]


@pytest.mark.slow
def test_a_gallery_of_one_names_few_simulated_strangers():
    enrolled = {str(n): walks(n, 4)[:3] for n in range(80)}
    walked = {str(n): [walks(n, 4)[3:]] for n in range(80)}
    rates = door.rates(Model.shipped(), enrolled, walked, size=1, galleries=80)
    assert rates.strangers_named <= 1
    assert np.isclose(rates.named, 100, atol=5)
