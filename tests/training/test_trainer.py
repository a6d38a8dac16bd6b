import dataclasses

import numpy as np
import pytest
import torch

from testbed.cohort import cohort, refusal, saved
from testbed.harness import invoke, invoke_json
from treadid.model.metadata import Prior
from treadid.model.runtime import Model
from treadid.scoring.accuracy import nearest_enrolled, rank1, search
from treadid_training.checkpoint import load_checkpoint
from treadid_training.data import split_validation
from treadid_training.recipes.interface import Run
from treadid_training.trainer import train

DATASET = cohort(noise=1.2)
FCNN = ("--recipe", "paper-fcnn", "--epochs", 3)


def assert_same_weights(one, other):
    torch.testing.assert_close(one.network.state_dict(), other.network.state_dict(), rtol=0, atol=0)


@pytest.fixture(scope="module")
def run_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    invoke_json("train", saved(DATASET, folder), *FCNN, "--out", folder)
    return folder


def test_training_learns_stops_early_and_keeps_the_most_accurate_epoch():
    dataset = cohort(people=30, noise=1.2)
    run = Run("paper-fcnn", settings={"learning_rate": 0.01, "patience": 8})
    trained = train([dataset], run).trained
    training_loss, validation_loss, accuracy = np.transpose(trained.history)
    assert training_loss[-1] < training_loss[0] / 2
    assert len(trained.history) == validation_loss.argmin() + 1 + 8
    validation = split_validation(dataset, run.seed)[1]
    kept = rank1(search(validation, trained.embed(validation), nearest_enrolled))
    assert kept == accuracy.max() > accuracy[-1]


def test_the_seed_decides_the_result():
    runs = [Run("paper-fcnn", seed, settings={"epochs": 2}) for seed in (1, 1, 2)]
    first, again, other = (train([DATASET], run).trained for run in runs)
    assert_same_weights(first, again)
    assert first.history != other.history


@pytest.mark.parametrize("recipe", ["paper-fcnn", "paper-ctnn"])  # the second has dropout
def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, recipe):
    def interrupt(text):
        if text.startswith("epoch 3"):
            raise KeyboardInterrupt

    run, path = Run(recipe, settings={"epochs": 4, "batch_size": 16}), tmp_path / "run.pt"
    with pytest.raises(KeyboardInterrupt):
        train([DATASET], dataclasses.replace(run, progress=interrupt), path)
    seen = []
    resumed = train([DATASET], dataclasses.replace(run, progress=seen.append), path).trained
    unbroken = train([DATASET], run).trained
    assert not seen[0].startswith("epoch 1")
    assert resumed.history == unbroken.history
    assert_same_weights(resumed, unbroken)


@pytest.mark.slow
def test_fine_tuning_starts_from_the_checkpoint_and_remembers_its_people(run_folder, tmp_path):
    new_data = saved(cohort(frames=20, seed=1), tmp_path)
    options = ("--from", run_folder, "--learning-rate", 1e-9, "--seed", 5)
    invoke_json("train", new_data, "--epochs", 3, *options, "--out", tmp_path)
    before, after = (load_checkpoint(folder).trained.network for folder in (run_folder, tmp_path))
    torch.testing.assert_close(list(after.parameters()), list(before.parameters()))
    for path in (new_data, run_folder / "cohort.npz"):
        [line] = invoke_json("evaluate", path, "--model", tmp_path / "model.onnx")
        assert line["people_trained_on"] == 12


def test_export_alone_gives_the_same_model_and_it_has_a_prior(run_folder, tmp_path):
    result = invoke("export", run_folder / "checkpoint.pt", "--out", tmp_path / "again.onnx")
    assert "checked on only 2 held-out people" in result.stderr
    model = Model.load(tmp_path / "again.onnx")
    assert model.hash == Model.load(run_folder / "model.onnx").hash
    assert model.info.prior.covariances
    assert model.info.prior.strangers != Prior().strangers


def test_embed_writes_a_row_a_pass(run_folder, tmp_path):
    model, out = run_folder / "model.onnx", tmp_path / "out.npz"
    invoke_json("embed", run_folder / "cohort.npz", "--model", model, "--out", out)
    expected = load_checkpoint(run_folder).trained.embed(DATASET)
    with np.load(out) as written:
        np.testing.assert_allclose(written["embeddings"], expected, atol=1e-5)
        np.testing.assert_equal(written["person"], DATASET.person)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((*FCNN, "--seed", 1), "another seed"),
        ((*FCNN, "--batch-size", 8), "another batch size"),
        ((*FCNN, "--channel", "Fz"), "another dataset"),
        ((*FCNN, "--channel", "Mz"), "no channel Mz"),
        ((*FCNN, "--device", "abacus"), "cannot use the device"),
        (("--recipe", "linear", "--epochs", 2), "has no --epochs"),
    ],
)
def test_a_refused_run_leaves_the_checkpoint(run_folder, options, cause):
    before = (run_folder / "checkpoint.pt").read_bytes()
    assert cause in refusal(
        invoke("train", run_folder / "cohort.npz", *options, "--out", run_folder)
    )
    assert (run_folder / "checkpoint.pt").read_bytes() == before


def test_too_few_people_are_refused(tmp_path):
    result = invoke("train", saved(cohort(people=3), tmp_path), *FCNN, "--out", tmp_path / "run")
    assert "too few people" in refusal(result)
    assert not (tmp_path / "run").exists()


def test_what_is_no_checkpoint_is_refused(run_folder, tmp_path):
    content = torch.load(run_folder / "checkpoint.pt")
    torch.save(content | {"version": 2}, tmp_path / "newer.pt")
    torch.save(torch.nn.Linear(1, 1), tmp_path / "pickled.pt")
    (tmp_path / "cut.pt").write_bytes((run_folder / "checkpoint.pt").read_bytes()[:5000])
    for path, cause in [
        (tmp_path / "newer.pt", "newer treadid"),
        (tmp_path / "pickled.pt", "not a treadid checkpoint"),
        (tmp_path / "cut.pt", "not a treadid checkpoint"),
        (run_folder / "model.onnx", "not a treadid checkpoint"),
        (tmp_path / "absent.pt", "No such file"),
    ]:
        assert cause in refusal(invoke("export", path, "--out", tmp_path / "out.onnx"))
    onto_itself = invoke("export", run_folder, "--out", run_folder / "checkpoint.pt")
    assert "is an input" in refusal(onto_itself)
