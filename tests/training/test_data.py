"""Several datasets at once, and the report on held-out people. Invented data: plumbing only."""

from dataclasses import replace

import numpy as np
import pytest

import treadid
from benchmarks import downloads
from testbed.cohort import cohort, read_csv, refusal, saved
from testbed.harness import invoke, invoke_json
from treadid.datasets.options import Filtering
from treadid.datasets.public.downloads import find_downloads
from treadid.model.runtime import Model
from treadid_training.data import combined, load_all, people_trained_on, with_distinct_people
from treadid_training.evaluation.held_out import compare_with_shipped
from treadid_training.recipes.default.closed_form import person_noise
from treadid_training.recipes.interface import Run
from treadid_training.trainer import train

NEWTONS = replace(cohort(channels=("Fx", "Fy", "Fz"), frames=30), name="newtons")
_OTHER = cohort(channels=("Fz", "Fx"), frames=16, seed=1)
WEIGHTS = replace(_OTHER, curves=_OTHER.curves / 513, unit="BW", name="weights")


def test_combined_curves_share_channels_frames_and_unit():
    datasets, notes = with_distinct_people([NEWTONS, WEIGHTS])
    both = combined(datasets)
    assert (both.channels, both.frames, both.unit, len(both.people)) == (("Fx", "Fz"), 16, "BW", 24)
    np.testing.assert_array_equal(both.curves[48:], WEIGHTS.curves[:, :, ::-1])
    fz_n = NEWTONS.curves[5, :, 2]
    expected = np.interp(np.linspace(0, 29, 16), range(30), fz_n[1]) / (fz_n.mean() / 0.78)
    np.testing.assert_allclose(both.curves[5, 1, 1], expected, rtol=1e-4)
    assert "share 12 names" in notes[0]
    assert [note.split()[0] for note in both.notes] == ["Fy", "newtons"]
    weighed = replace(WEIGHTS, body_weight_n=np.full(48, 513))
    np.testing.assert_allclose(combined([NEWTONS, weighed]).curves[48:].mean(), 400, rtol=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["default", "linear", "paper-fcnn"])
def test_each_dataset_reaches_the_model(recipe):
    run = Run(recipe, settings={} if recipe == "linear" else {"epochs": 1})
    checkpoint = train([NEWTONS, WEIGHTS], run)
    trained = checkpoint.trained
    assert trained.info.trained_on["dataset"] == "newtons + weights"
    assert [len(people_trained_on(trained.info, some)) for some in (NEWTONS, WEIGHTS)] == [12, 12]
    assert np.isfinite(trained.embed(checkpoint.example)).all()
    other = train([NEWTONS, replace(WEIGHTS, curves=WEIGHTS.curves[..., ::-1])], run).trained
    assert not np.allclose(trained.embed(WEIGHTS), other.embed(WEIGHTS), atol=1e-3)


def test_a_value_that_only_some_datasets_have_may_be_left_out():
    shod = replace(NEWTONS, footwear=np.tile(["shoe", "shoe", "boot", "shoe"], 12))
    bare, notes = replace(WEIGHTS, footwear=np.full(48, "barefoot")), []
    chosen = load_all([shod, bare], "footwear!=boot", (), print, notes.append)
    assert list(map(len, chosen)) == [36, 48]
    assert notes == ["no footwear in weights is 'boot'; choose from barefoot"]


def test_moments_that_a_door_would_give_otherwise_are_warned_of():
    about_feet = replace(cohort(channels=("Fz", "Mz")), moments_about="foot")
    assert "about each foot" in train([about_feet], Run("linear")).trained.notes[0]
    assert not train([about_feet.with_channels(["Fz"])], Run("linear")).trained.notes


@pytest.mark.slow
def test_held_out_people_whom_the_starting_checkpoint_met_are_warned_of(tmp_path):
    train([NEWTONS], Run("paper-fcnn", settings={"epochs": 1}), tmp_path / "first.pt")
    flags = ("--from", tmp_path / "first.pt", "--epochs", 1, "--report", tmp_path)
    result = invoke("train", saved(NEWTONS, tmp_path), *flags, "--out", tmp_path)
    assert "the new model was trained on 4 of these people" in result.stderr


def test_held_out_people_are_embedded_once_for_all_kinds_of_query(monkeypatch):
    dataset = cohort(channels=("Fz",), speed=["slow", "fast"] * 2, footwear=list("aabb"))
    embedded, embed = [], Model.embed
    monkeypatch.setattr(Model, "embed", lambda *a: embedded.append(len(a[1])) or embed(*a))
    findings = compare_with_shipped(Model.shipped(), dataset, 0, print)
    assert [one.queries for one in findings if one.measured] == ["all", "other shoes", "other pace"]
    assert embedded == [48, 48]


def test_a_change_that_few_people_show_is_learnt_as_well_as_one_that_all_do():
    """Everyone comes on four days, which move value 0. A tenth change shoes, which move value 1."""
    random = np.random.default_rng(0)
    person, day = np.divmod(np.repeat(np.arange(2000), 3), 4)
    shoes = (person % 10 == 0) * (day % 2)
    vectors = random.normal(0, 0.1, (len(person), 3))
    vectors[:, 0] += random.normal(size=(500, 4))[person, day] * (person % 10 > 0)
    vectors[:, 1] += random.normal(size=(500, 2))[person, shoes]
    by_day, by_shoes, steady = person_noise(vectors, person, np.c_[day, shoes], 0.05).diagonal()
    unlabelled = person_noise(vectors, person, np.c_[day], 0.05)[1, 1]
    assert min(by_day, by_shoes) > 10 * steady
    assert by_shoes > 3 * unlabelled


@pytest.mark.parametrize(
    ("datasets", "cause"),
    [
        ([NEWTONS, NEWTONS.subset(np.arange(20))], "hold the same passes"),
        ([NEWTONS.with_channels(["Fy"]), WEIGHTS], "share no channel"),
        (
            [
                replace(NEWTONS, preprocessing=Filtering()),
                replace(WEIGHTS, preprocessing=Filtering(20)),
            ],
            "same --threshold",
        ),
    ],
)
def test_datasets_that_cannot_be_joined_are_refused(datasets, cause, tmp_path):
    paths = [saved(dataset, tmp_path, str(number)) for number, dataset in enumerate(datasets)]
    assert cause in refusal(
        invoke("train", *paths, "--recipe", "linear", "--out", tmp_path / "run")
    )


@pytest.mark.slow
def test_one_command_goes_from_the_downloads_to_a_model_and_a_report(tmp_path):
    folder, out = tmp_path / "downloads", tmp_path / "run"
    folder.mkdir()
    assert "holds no GaitRec" in refusal(invoke("train", folder, "--out", out))
    sessions = downloads.gaitrec_sessions(40, healthy_share=0.5)
    downloads.write_gaitrec(folder / "a", downloads.invent(sessions, 2 * len(sessions), 250))
    downloads.write_download(folder / "b", "Gutenberg", passes=40)
    downloads.write_download(folder / "c", "ForceID A", passes=48)
    [line] = invoke_json("train", folder, "--out", out, "--report", out, "--epochs", 1)

    found = {(row["dataset"], row["queries"]): row for row in line["held_out"]}
    assert len(found) == 3 * 4
    assert "second footwear" in found["Gutenberg", "other shoes"]["lack"]
    model, gaitrec = Model.load(out / "model.onnx"), find_downloads(folder)[0].load()
    assert model.info.trained_on["dataset"] == "GaitRec + Gutenberg + ForceID A"
    unmet = sorted(set(gaitrec.people) - set(people_trained_on(model.info, gaitrec)))
    assert len(unmet) == 6
    table = {(row["data"], row["queries"]): row for row in read_csv(out / "eer.csv")}
    for queries in ("other day", "other shoes", "other pace"):
        label, value = table["GaitRec", queries]["enrolled_with"].split()
        again = treadid.evaluate(
            gaitrec, model, against="shipped", where={"person": unmet}, across=label, enrol=value
        )
        assert all(row[label] != row[f"prior_{label}"] for row in again.predictions())
        assert found["GaitRec", queries]["differences"]["eer"] == again.differences["eer"].mean
        shipped = float(table["GaitRec", queries]["shipped_model"])
        assert shipped == pytest.approx(again.against.figures["eer"].mean, abs=1e-3)
    assert (out / "report.html").read_text("utf-8").count("<img") == 3
