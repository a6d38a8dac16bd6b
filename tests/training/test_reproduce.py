import dataclasses

import numpy as np
import pytest
from distributed import LocalCluster

from benchmarks.downloads import forceid_sessions, invent, write_forceid
from testbed.cohort import cohort, read_csv, refusal, saved
from testbed.harness import free_port, invoke, invoke_json, spawn, wait_until
from treadid.signals import CHANNELS
from treadid_training.reproduce import published, runner
from treadid_training.reproduce.grid import SUBSETS, experiments_of, subset_of

QUICK = ("--epochs", 30, "--batch-size", 512)


def labelled(people, **options):
    dataset = cohort(people, session=[1, 1, 2, 2], speed=["P", "F"] * 2, noise=1.5, **options)
    return dataclasses.replace(dataset, same_footwear=np.arange(len(dataset)) >= 8)


@pytest.fixture(scope="module")
def benchmark(tmp_path_factory):
    """The dataset's path, and the lines of an unbroken run on this machine."""
    folder = tmp_path_factory.mktemp("study")
    path = saved(labelled(30), folder)
    return path, invoke_json("reproduce", path, *QUICK, "--out", folder)


def test_the_whole_grid_is_the_papers():
    experiments = experiments_of(labelled(3, channels=CHANNELS), True, (), (), (), (), 1000)
    assert len(experiments) == 5 * 4 * 9 * 5
    assert {(one.subset, one.recipe) for one in experiments} == published.TABLE_3.keys()
    assert {(one.subset, one.channel) for one in experiments} == published.TABLE_5.keys()


def test_subsets():
    assert [len(subset_of(labelled(5), subset)) for subset in SUBSETS] == [20, 12, 10, 6]


@pytest.mark.slow
def test_published_figures_are_labelled_with_their_set(benchmark):
    path, [line] = benchmark
    [row] = read_csv(path.parent / "table3.csv")
    assert (row["network"], row["accuracy_folds"]) == ("FCNN (at most 30 epochs)", "7")
    assert float(row["accuracy"]) == pytest.approx(line["rank1"], abs=1e-3)
    assert (row["published_on_forceid_a"], row["published_on_the_private_set"]) == (
        "85.57",
        "85.42",
    )


def test_a_cell_is_stored_under_the_keys_that_earlier_studies_have(benchmark):
    with np.load(benchmark[0].parent / "cells" / "paper-fcnn_AS-AF_all_512_30_0.npz") as stored:
        keys = {key.removesuffix("_1") for key in stored if key.endswith("_1")}
    assert keys == {"people", "scores", "truth", "query_row", "prior_row", "round"}


@pytest.mark.slow
def test_a_killed_study_resumes_to_the_same_result(benchmark, tmp_path):
    path, unbroken = benchmark
    with spawn("reproduce", path, *QUICK, "--out", tmp_path) as process:
        try:
            first = wait_until(lambda: next(tmp_path.glob("cells/*.npz"), None), timeout_s=300)
        finally:
            process.kill()
    written = first.stat().st_mtime_ns
    [plan] = invoke_json("reproduce", path, *QUICK, "--out", tmp_path, "--dry-run")
    assert plan["pending"] < plan["runs"] == 7
    assert invoke_json("reproduce", path, *QUICK, "--out", tmp_path) == unbroken
    assert first.stat().st_mtime_ns == written


@pytest.mark.slow
def test_a_cluster_gives_the_same_result(benchmark, tmp_path):
    path, here = benchmark
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster:
        scheduler = ("--scheduler", cluster.scheduler_address)
        assert invoke_json("reproduce", path, *QUICK, "--out", tmp_path, *scheduler) == here
        assert cluster.scheduler.task_prefixes["run_cell"].state_counts["memory"] == 7


@pytest.mark.slow
def test_parts_of_the_grid_add_up_in_one_report(tmp_path):
    command = ("reproduce", saved(labelled(12), tmp_path), "--out", tmp_path, "--epochs", 1)
    networks = ("--recipe", "paper-fcnn", "--recipe", "paper-cnn")
    invoke_json(*command, *networks, "--channel", "all", "--channel", "Fz")
    invoke_json(*command, "--batch-size", 32, "--first-folds", 1)
    rows = read_csv(tmp_path / "table5.csv")
    assert [(row["input"], row["published_on_the_private_set"]) for row in rows] == [
        ("all", "84.59"),
        ("Fz", "76.62"),
    ]
    each = [float(rows[1][f"{name}_at_most_1_epochs"]) for name in ("fcnn", "cnn")]
    assert float(rows[1]["pooled"]) == pytest.approx(np.mean(each), abs=2e-3)
    fcnn = read_csv(tmp_path / "batch_sizes.csv")[0]
    assert (fcnn["batch_32_folds"], fcnn["batch_512_folds"]) == ("1", "3")
    table_4 = read_csv(tmp_path / "table4.csv")
    assert sum(int(row["searches"]) for row in table_4[:-1]) == int(table_4[-1]["searches"]) == 96
    assert (table_4[0]["speeds"], table_4[0]["published_on_the_private_set"]) == (
        "fast / fast",
        "95.72",
    )


def test_a_dry_run_writes_nothing_and_leaves_out_what_the_data_lacks(tmp_path):
    options = ("--full", "--recipe", "paper-fcnn", "--dry-run", "--out", tmp_path / "out")
    result = invoke("reproduce", saved(cohort(), tmp_path), *options)
    assert "45 of 45 runs to do: about" in result.stdout
    assert "Leaving out PS-AF" in result.stderr
    assert not (tmp_path / "out").exists()


def test_refusals(benchmark, tmp_path, monkeypatch):
    path, _ = benchmark
    plain, small = saved(cohort(), tmp_path), saved(labelled(9), tmp_path, "small")
    monkeypatch.setattr(runner, "CONNECT_TIMEOUT_S", 0.2)
    for arguments, cause in [
        ((path, "--out", path.parent, "--seed", 1), "another seed"),
        ((plain, "--out", path.parent), "another dataset"),
        ((plain, "--out", tmp_path, "--subset", "AS-SF"), "same_footwear"),
        ((plain, "--out", tmp_path, "--channel", "Cx"), "no channel Cx"),
        ((small, "--out", tmp_path, "--full"), "subset AS-SF: too few people"),
        (
            (plain, "--out", tmp_path, "--scheduler", f"127.0.0.1:{free_port()}"),
            "no Dask scheduler",
        ),
    ]:
        assert cause in refusal(invoke("reproduce", *arguments))


@pytest.mark.slow
def test_from_the_forceid_download_to_the_report(tmp_path):
    download = write_forceid(tmp_path / "download", invent(forceid_sessions(8)), kind="pro")
    assert "treadid dataset" in refusal(invoke("reproduce", download, "--out", tmp_path))
    invoke_json("dataset", download, "--out", tmp_path / "forceid.npz")
    options = ("--epochs", 2, "--subset", "AS-AF", "--subset", "PS-AF", "--first-folds", 1)
    inputs = ("--channel", "all", "--channel", "Cy")
    lines = invoke_json("reproduce", tmp_path / "forceid.npz", *options, *inputs, "--out", tmp_path)
    assert len(lines) == len(read_csv(tmp_path / "table5.csv")) == 4
    assert [row["subset"] for row in read_csv(tmp_path / "table3.csv")] == ["AS-AF", "PS-AF"]
    table_4 = read_csv(tmp_path / "table4.csv")
    assert {(row["footwear"], row["speeds"]) for row in table_4} == published.TABLE_4.keys()
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for title in (
        "Cumulative match",
        "Detection error",
        "Score distrib",
        "Learning curves",
        "Hardest",
    ):
        assert f"<h2>{title}" in page
    assert not list(tmp_path.glob("cells/*.pt"))
