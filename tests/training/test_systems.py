"""Two models on the same searches, choosing rows, and keywords. Invented data: plumbing only."""

import inspect
from dataclasses import replace

import click
import numpy as np
import pytest

import treadid
from testbed.cohort import cohort, read_csv, refusal, saved
from testbed.harness import invoke, invoke_json
from treadid.cli.main import treadid as main
from treadid.datasets.selection import rows_where

DATASET = cohort(
    noise=1.5,
    speed=["slow", "Fast", "slow", "very, very fast"],
    recording=["a.c3d", "b.c3d", "c.c3d", "d.c3d"],
)
FLAT = DATASET.curves.reshape(len(DATASET), -1)


def test_a_difference_is_of_the_same_searches_and_has_an_interval():
    result = treadid.evaluate(DATASET, FLAT, against=FLAT[:, :6])
    better, worse = (treadid.evaluate(DATASET, values) for values in (FLAT, FLAT[:, :6]))
    for name, difference in result.differences.items():
        assert difference.mean == pytest.approx(
            better.figures[name].mean - worse.figures[name].mean
        )
    assert 0 < result.differences["rank1"].interval[0] < result.differences["rank1"].mean
    assert better.compare(worse).differences == result.differences
    assert {figure.interval for figure in better.compare(better).differences.values()} == {(0, 0)}
    slow = result.by("speed")["slow"]
    assert slow.against.figures == worse.by("speed")["slow"].figures


def test_a_model_is_tested_on_the_folds_of_the_recipe_that_it_is_compared_with():
    alone, recipe = treadid.evaluate(DATASET, FLAT), treadid.evaluate(DATASET, recipe="linear")
    with pytest.raises(treadid.TreadidError, match="not make the same searches"):
        alone.compare(recipe)
    result = treadid.evaluate(DATASET, FLAT, against="linear")
    assert (alone.gallery_size, result.gallery_size) == (12, 4)
    assert result.against.figures == recipe.figures
    assert any("compare the embeddings alone" in warning for warning in result.warnings)
    alike = treadid.evaluate(DATASET, FLAT, against="linear", scorer="paper")
    assert not any("embeddings alone" in warning for warning in alike.warnings)
    assert alike.against.genuine_scores.max() < 0


def test_the_command_compares_and_reports_both(tmp_path):
    flags = ("--recipe", "paper-fcnn", "--against", "linear", "--epochs", 2, "--shrinkage", 1)
    [line] = invoke_json("evaluate", saved(DATASET, tmp_path), *flags, "--report", tmp_path)
    linear = treadid.evaluate(DATASET, recipe="linear", shrinkage=1).figures["eer"].mean
    assert (line["against"]["name"], line["against"]["eer"]) == ("linear", linear)
    assert line["differences"]["eer"] == pytest.approx(line["eer"] - linear)
    rows = {row["model"]: row for row in read_csv(tmp_path / "accuracy.csv")}
    assert list(rows) == ["paper-fcnn", "linear", "Difference"]
    ends = [float(rows["Difference"][f"eer_ci_{end}"]) for end in ("low", "high")]
    assert ends == pytest.approx(line["differences"]["intervals"]["eer"], abs=1e-3)


@pytest.mark.parametrize("name", ["train", "evaluate", "export"])
def test_each_flag_is_a_keyword(name):
    command = main.get_command(click.Context(main), name)
    flags = {option.opts[0].strip("-").replace("-", "_") for option in command.params}
    keywords = set(inspect.signature(getattr(treadid, name)).parameters)
    assert flags - keywords <= {"json", "from", "channel"}
    assert {option.name for option in command.params} - keywords == {"as_json"}


@pytest.mark.parametrize(
    "setting", [{"epochs": 0}, {"epochs": 1.5}, {"batch_size": 2}, {"margin": float("nan")}]
)
def test_a_setting_out_of_range_is_refused_in_python_too(setting):
    with pytest.raises(treadid.TreadidError, match=f"{next(iter(setting))} is .*; give a"):
        treadid.train(DATASET, "paper-fcnn", **setting)


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("speed=SLOW", [0, 2]),
        (["speed=slow", "speed = fast"], [0, 1, 2]),
        ("speed=fast,slow", [0, 1, 2]),
        ("speed=very, very fast", [3]),
        (["speed!=fast", "recording!=a.c3d"], [2, 3]),
        ({"speed": ["slow", "fast"], "recording": "b.c3d"}, [1]),
    ],
)
def test_rows_are_chosen_by_their_labels(where, rows):
    assert rows_where(DATASET, where).tolist() == [4 * n + row for n in range(12) for row in rows]


def test_the_commands_choose_rows(tmp_path):
    path, where = saved(DATASET, tmp_path), ("--where", "speed=slow", "--where", "person!=p001")
    invoke_json("embed", path, *where, "--out", tmp_path / "e.npz")
    with np.load(tmp_path / "e.npz") as written:
        assert (len(written["embeddings"]), set(written["speed"])) == (22, {"slow"})
        in_python = treadid.embed(path, where=where[1::2])
        np.testing.assert_array_equal(in_python, written["embeddings"])
    [line] = invoke_json("evaluate", path, *where)
    assert (line["gallery_size"], line["searches"]) == (11, 22)
    assert "choose from fast, slow" in refusal(invoke("evaluate", path, "--where", "speed=brisk"))
    assert "no row" in refusal(invoke("evaluate", path, *where, "--where", "recording=b.c3d"))
    assert "LABEL=VALUE" in refusal(invoke("evaluate", path, "--where", "slow"))


def test_predictions_name_the_recordings_and_labels_of_query_and_prior(tmp_path):
    dataset = replace(DATASET, labels={"correct": np.arange(len(DATASET))})
    treadid.evaluate(dataset, FLAT, where="speed!=fast", predictions=tmp_path / "p.csv")
    searches = read_csv(tmp_path / "p.csv")
    assert len(searches) == 12 * 3 * 2
    for search in searches:
        query, prior = int(search["query_row"]), int(search["prior_row"])
        assert (search["recording"], search["speed"]) == (
            dataset.recording[query],
            dataset.speed[query],
        )
        assert search["prior_recording"] == dataset.recording[prior]
        assert search["label_correct"] == str(query)
        assert search["correct"] == str(int(search["predicted"] == search["person"]))


def test_steps_of_unknown_side_are_tried_both_ways_round():
    """Half of the passes began with the other foot, and nothing says which."""
    dataset = cohort(channels=("Fz",), frames=40, noise=0.3)
    curves = dataset.curves.copy()
    curves[::2] = curves[::2, ::-1]
    unsided = replace(dataset, curves=curves, first_foot=np.full(len(dataset), ""))
    mislabelled = replace(unsided, first_foot=np.full(len(dataset), "left"))
    known, unknown, wrong = (
        treadid.evaluate(data).figures["rank1"].mean for data in (dataset, unsided, mislabelled)
    )
    assert unknown > known - 10 > wrong
    steps = unsided.single_steps()
    assert len(treadid.embed(steps)) == len(steps)
    assert treadid.evaluate(steps).searches
