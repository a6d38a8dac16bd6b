"""`build_dataset` does what `treadid dataset` does, under the same names."""

import inspect

import numpy as np
import pytest

import treadid
from testbed import writers
from testbed.harness import invoke_json
from treadid.cli.dataset import dataset as command
from treadid.signals import FZ


@pytest.fixture
def lab(tmp_path):
    """One walk in kilograms-force, in a table that states neither that nor its rate."""
    fz_kgf = writers.walk().loads[..., FZ] / 9.80665
    np.savetxt(tmp_path / "walk.csv", fz_kgf, "%.4f", ",", header="Fz1,Fz2", comments="")
    (tmp_path / "index.csv").write_text("file,person\nwalk.csv,A\n")
    return tmp_path


@pytest.mark.filterwarnings("ignore")
def test_keywords_give_what_the_flags_give(lab):
    flags = {"rate": 500, "force_unit": "kgf", "threshold": 20, "cutoff": 15, "start": 0.01}
    typed = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
    invoke_json("dataset", lab, "--out", lab / "a.npz", "--measures", lab / "a.csv", *typed)
    made = treadid.build_dataset(lab, out=lab / "b.npz", measures=lab / "b.csv", **flags)
    assert (lab / "a.csv").read_text() == (lab / "b.csv").read_text()
    assert treadid.load_dataset(lab / "b.npz").digest() == made.digest()
    assert (made.preprocessing.threshold_n, made.preprocessing.cutoff_hz) == (20, 15)
    steps = treadid.Recording.read(lab / "walk.csv", **flags).steps
    np.testing.assert_allclose(steps[0].curves()[FZ], made.curves[0, 0, 0], rtol=1e-5)


def test_every_flag_is_a_keyword(tmp_path):
    defaults = command.make_context("dataset", ["source", "--out", "out.npz"]).params
    flags = {
        flag[2:].replace("-", "_"): defaults[param.name]
        for param in command.params
        for flag in (*param.opts, *param.secondary_opts)
        if flag.startswith("--") and flag != "--json"
    }
    assert set(flags) <= set(inspect.signature(treadid.build_dataset).parameters)
    with pytest.raises(treadid.DatasetError, match="does not exist"):
        treadid.build_dataset(tmp_path / "absent", **flags)
    with pytest.raises(TypeError, match="no keyword 'rait'"):
        treadid.build_dataset(tmp_path, rait=500)


def test_a_readers_notes_are_a_warning_even_for_a_file_that_is_left_out(lab):
    writers.save(lab, writers.c3d(writers.walk()))
    (lab / "short.c3d").write_bytes(writers.c3d(writers.walk(offset_m=(0, 0.3)))["walk.c3d"])
    (lab / "index.csv").write_text("file,person\nwalk.c3d,A\nshort.c3d,A\n")
    with pytest.warns(UserWarning, match="walk.c3d: The file states 500 Hz"):
        made = treadid.build_dataset(lab, rate=100)
    assert "The file states 500 Hz" in made.excluded[0].detail
    with pytest.warns(UserWarning, match="reading flags are not used"):
        treadid.build_dataset([(treadid.Recording.read(lab / "walk.c3d"), {"person": 1})], rate=9)


def test_the_index_is_not_overwritten_by_a_table(lab):
    with pytest.raises(treadid.DatasetError, match="write to another file"):
        treadid.build_dataset(lab / "index.csv", measures=lab / "index.csv")
