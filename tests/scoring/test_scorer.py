"""The scorer against textbook formulas, on people drawn from its own kind of model."""

from functools import cache
from importlib.resources import files

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal, norm

from treadid.model.metadata import Inputs, ModelInfo
from treadid.scoring import plda, weight
from treadid.scoring.embeddings import FULL_COVERAGE, Probe, embedded_steps
from treadid.scoring.plda import fit_plda
from treadid.scoring.scorer import DEVIATES, Scorer, rate_per_comparison, score_reached_by
from treadid_export import scoring_graphs

WIDTH = 40
INFO = ModelInfo(recipe="test", inputs=Inputs(channels=("Fz",), frames=9, unit="N", one_step=True))
LOG_WEIGHT = 6.5
# People differ in a few directions, and their steps vary in others.
AXES = np.linalg.qr(np.random.default_rng(0).normal(size=(WIDTH, WIDTH)))[0]
PERSON, NOISE = np.geomspace(3, 0.3, WIDTH), np.geomspace(0.5, 1.5, WIDTH)


def people(count, feet=(0, 1) * 3, seed=0):
    random, feet = np.random.default_rng(seed), np.array(feet)
    person, asymmetry = PERSON * random.normal(size=(2, count, 1, WIDTH))
    noise = NOISE * random.normal(size=(count, len(feet), WIDTH))
    steps = embedded_steps(
        (person + 0.4 * asymmetry * (1 - 2 * feet[:, None]) + noise) @ AXES, feet
    )
    steps["log_weight"], steps["weight_error"] = LOG_WEIGHT, weight.STRIDE_ERROR
    return list(steps)


def probe_of(steps, shares=None):
    feet, embeddings = tuple(steps["foot"].tolist()), steps["embedding"].astype(np.float32)
    shares = shares or (1.0,) * len(feet)
    return Probe(embeddings, feet, shares, FULL_COVERAGE, LOG_WEIGHT, weight.STRIDE_ERROR)


@cache
def fitted(count, seed=0):
    members = people(count, seed=seed)
    scorer = Scorer(INFO, WIDTH, FULL_COVERAGE, members, today=0)
    return scorer, scorer.templates(members), members


def textbook_ratio(model, enrolled, probe):
    """The joint density of two visits' mean feet as one person's, over that as two people's."""
    visits = []
    for feet, shares, embeddings in (enrolled, probe):
        feet, shares, projected = np.array(feet), np.array(shares), model.project(embeddings)
        for foot in np.unique(feet):
            own = feet == foot
            mean = np.average(projected[own], axis=0, weights=shares[own])
            visits.append((embeddings is probe[2], 1 - 2 * foot, shares[own].sum(), mean))
    visit, sign, count, means = map(np.array, zip(*visits, strict=True))
    same_visit, total = visit[:, None] == visit, 0
    for k, values in enumerate(means.T):
        between = model.between[k] + np.outer(sign, sign) * model.asymmetry[k]
        unseen = (1 / count - 1).clip(0) * (between[0, 0] + model.within[k])
        error = np.diag((plda.VISIT_WITHIN + 1 / count.clip(1)) * model.within[k] + unseen)
        error += plda.VISIT_BETWEEN * between * same_visit
        total += multivariate_normal(cov=between + error).logpdf(values)
        total -= multivariate_normal(cov=between * same_visit + error).logpdf(values)
    return total


@pytest.mark.parametrize("enrolled_feet", [(0, 1), (0, 1, 0, 0, 1, 0), (1, 1)])
@pytest.mark.parametrize(
    ("feet", "shares"),
    [((0, 1), (1, 1)), ((1,), (1,)), ((1, 0, 1), (1, 1, 1)), ((0, 1), (1, 0.25))],
)
def test_the_graph_gives_the_textbook_likelihood_ratio(enrolled_feet, feet, shares):
    scorer, (steps,) = fitted(30)[0], people(1, enrolled_feet + feet, seed=5)
    enrolled, probe = steps[: len(enrolled_feet)], probe_of(steps[len(enrolled_feet) :], shares)
    mean_feet = probe.foot_means(scorer.plda.project(probe.embeddings))
    (ratio,) = scorer.templates([enrolled]).gait_ratios(mean_feet, probe.counts)[0]
    own = (enrolled_feet, [1] * len(enrolled), enrolled["embedding"])
    expected = textbook_ratio(scorer.plda, own, (feet, shares, probe.embeddings))
    assert ratio == pytest.approx(expected, abs=0.01)


def test_a_large_gallery_finds_its_own_directions_and_an_empty_one_has_the_prior():
    large, empty = (fit_plda(INFO, WIDTH, FULL_COVERAGE, people(count)) for count in (2000, 0))
    found = np.sort(large.between / large.within)[::-1]
    # The mean of six steps still holds a sixth of their noise.
    assert found == pytest.approx((PERSON / NOISE) ** 2 + 1 / 6, rel=0.25)
    assert empty.between / empty.within == pytest.approx(np.ones(WIDTH))


@settings(max_examples=20)
@given(seed=st.integers(1, 1000), feet=st.sampled_from([(0, 1), (0, 1, 0, 1), (1, 0, 1)]))
def test_the_search_finds_what_scoring_everyone_finds(seed, feet):
    _, templates, _ = fitted(3000)
    probe = probe_of(people(1, feet, seed)[0])
    everyone = templates.score(probe, np.arange(3000))
    rows, scores = templates.search(probe, 8)
    assert everyone.argmax() in rows
    assert scores == pytest.approx(everyone[rows], abs=1e-3)


@pytest.mark.parametrize("size", [1, 2, 5, 30, 300])
def test_the_stranger_rate_is_a_ceiling_over_all_the_looks_of_a_crossing(size):
    percent, named = 5, []
    for seed in range(max(60 // size, 4)):
        scorer, templates, _ = fitted(size, seed)
        rate = rate_per_comparison(percent, size)
        for steps in people(min(10 * size, 300), (0, 1) * 4, seed=1000 + seed):
            margins = []
            for count in (2, 3, 4, 6, 8):
                rows, scores = templates.search(probe := probe_of(steps[:count]), 8)
                best = scores.argmax()
                margins.append(scores[best] - scorer.threshold(templates, rows[best], probe, rate))
            named.append(max(margins) >= 0)
    assert 100 * np.mean(named) <= percent + 1  # within the chance of 600 crossings or more
    assert size < 30 or 100 * np.mean(named) >= percent / 4  # and it is no empty promise


def test_a_threshold_is_the_quantile_of_gait_and_weight_together():
    random, by_weight = np.random.default_rng(0), (np.array([-5.0, 2.0]), np.array([0.8, 0.2]))
    drawn = random.normal(-9, 3, 1_000_000) + random.choice(by_weight[0], 1_000_000, p=by_weight[1])
    level = score_reached_by(0.001, -9 + 3 * DEVIATES, by_weight)
    assert level == pytest.approx(np.quantile(drawn, 0.999), abs=0.1)


def test_weight_is_the_stated_mixture():
    differences, variance = np.array([0, -0.05, 0.07, 0.6]), 0.02**2
    found = weight.log_ratio(
        differences[:, None, None], weight.mixtures(np.zeros(1), np.r_[variance])
    )
    usual = norm(0, variance**0.5).pdf(differences)
    laden = norm(weight.LOAD, (variance + weight.LOAD_DEVIATION**2) ** 0.5).pdf(differences)
    stranger = norm(0, (variance + weight.STRANGER_DEVIATION**2) ** 0.5).pdf(0)
    same = weight.USUAL_SHARE * usual + (1 - weight.USUAL_SHARE) * laden
    assert found[:, 0] == pytest.approx(np.log(same / stranger + weight.LEAST_RATIO))


def test_drift_follows_the_changes_measured_in_gaitrec():
    days, median_kg = np.array([4, 18, 90, 365]), [0.5, 0.8, 1.4, 2.3]
    assert 78 * norm.ppf(0.75) * weight.drift_variance(days) ** 0.5 == pytest.approx(median_kg, 0.1)


@pytest.mark.parametrize("name", scoring_graphs.GRAPHS)
def test_the_packaged_graph_is_what_its_source_gives(name):
    packaged = files("treadid.scoring").joinpath(f"graphs/{name}.onnx").read_bytes()
    assert packaged == scoring_graphs.build(name)
