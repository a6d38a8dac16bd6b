import numpy as np
import pytest

from tests.scoring.test_metrics import trials_of
from treadid.scoring.metrics import eer, macro_f1, named_at_fpir
from treadid_training.figures import MEASURES, f1_figure, rank1_figure


def fold(people, wrong_people, searches_each):
    truth = np.repeat(np.arange(people), searches_each)
    named = np.where(truth < wrong_people, truth + 1, truth)
    return trials_of(np.eye(people)[named], truth)


def test_the_interval_rests_on_people_not_on_searches():
    half_width = 100 * 1.96 * np.sqrt(0.2 * 0.8 / 100)
    for searches_each in (1, 10):
        figure = rank1_figure([fold(100, 20, searches_each)])
        assert figure.interval == pytest.approx((80 - half_width, 80 + half_width), abs=1.5)


@pytest.mark.parametrize(("name", "metric"), [("eer", eer), ("named_at_fpir_1", named_at_fpir)])
def test_intervals_agree_with_measuring_each_resample_afresh(name, metric):
    random = np.random.default_rng(1)
    truth = np.repeat(np.arange(20), 30)
    scores = random.normal(size=(600, 20)) + np.eye(20)[truth] * np.linspace(1, 5, 20)
    trials, searches = trials_of(scores, truth), np.arange(600).reshape(20, 30)
    slow = [metric(trials.take(random.choice(searches, 20).ravel())) for _ in range(1000)]
    expected = np.percentile(slow, [2.5, 97.5])
    assert MEASURES[name]([trials]).interval == pytest.approx(expected, abs=np.ptp(expected) / 10)


def test_folds_weigh_alike_whatever_their_size():
    folds = [fold(20, 0, 5), fold(4, 2, 1)]
    figure = rank1_figure(folds)
    assert (figure.mean, figure.range) == (75, (50, 100))
    f1 = f1_figure(folds)
    assert f1.folds == pytest.approx([macro_f1(trials) for trials in folds])
    assert f1.interval[0] < f1.mean < f1.interval[1]
