"""Each metric against a slow loop that follows its definition."""

import statistics

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from treadid.scoring.accuracy import Trials, cmc, eer, macro_f1, named_at_fpir, rank1


def trials_of(scores, truth):
    rows = np.arange(len(truth))
    people = np.arange(len(scores[0])).astype(str)
    return Trials(people, np.array(scores, float), np.array(truth), rows, rows, 0 * rows)


@st.composite
def searches(draw):
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    people = draw(st.integers(2, 7))
    truth = np.tile(np.arange(people), draw(st.integers(3, 12)))
    scores = random.normal(size=(len(truth), people))
    scores[np.arange(len(truth)), truth] += draw(st.floats(0, 4))
    return scores.tolist(), truth.tolist()


def others(row, person):
    return row[:person] + row[person + 1 :]


@given(searches())
def test_ranks(case):
    ranks = [sorted(row, reverse=True).index(row[own]) for row, own in zip(*case, strict=True)]
    within = [100 * sum(rank <= k for rank in ranks) / len(ranks) for k in range(len(case[0][0]))]
    assert cmc(trials_of(*case)) == pytest.approx(within)
    assert rank1(trials_of(*case)) == pytest.approx(within[0])


@given(searches())
def test_macro_f1(case):
    scores, truth = case
    named = [row.index(max(row)) for row in scores]
    f1 = []
    for person in set(truth):
        hits = sum(pair == (person, person) for pair in zip(named, truth, strict=True))
        precision, recall = hits / max(named.count(person), 1), hits / truth.count(person)
        f1.append(2 * precision * recall / (precision + recall) if hits else 0)
    assert macro_f1(trials_of(*case)) == pytest.approx(100 * statistics.mean(f1))


@given(searches())
def test_eer(case):
    genuine = [row[own] for row, own in zip(*case, strict=True)]
    impostor = [score for row, own in zip(*case, strict=True) for score in others(row, own)]
    worse_error = [
        max(
            sum(score >= threshold for score in impostor) / len(impostor),
            sum(score < threshold for score in genuine) / len(genuine),
        )
        for threshold in genuine + impostor
    ]
    assert eer(trials_of(*case)) == pytest.approx(100 * min(worse_error))


@given(searches())
def test_named_at_fpir(case):
    strangers = [max(others(row, own)) for row, own in zip(*case, strict=True)]
    threshold = statistics.quantiles(strangers, n=100, method="inclusive")[-1]
    named = [row[own] == max(row) > threshold for row, own in zip(*case, strict=True)]
    assert named_at_fpir(trials_of(*case)) == pytest.approx(100 * sum(named) / len(named))


def test_scoring_everyone_alike_earns_nothing():
    trials = trials_of([[1, 1, 1]] * 3, [0, 1, 2])
    assert (rank1(trials), macro_f1(trials), named_at_fpir(trials), eer(trials)) == (0, 0, 0, 50)
