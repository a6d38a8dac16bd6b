import dataclasses

import numpy as np
import pytest

from testbed.cohort import cohort, saved
from treadid.datasets import format
from treadid.datasets.format import load_dataset
from treadid.errors import DatasetError

CURVES = np.ones((4, 2, 2, 10), np.float32)
GOOD = {"curves": CURVES, "channels": ["Fx", "Fz"], "unit": "N", "person": list("aabb")}
WITH_NAN = CURVES.copy()
WITH_NAN[2, 1, 1, 5] = np.nan


def test_a_dataset_survives_saving(tmp_path):
    dataset = cohort(session=[1, 1, 2, 2], first_foot=["left", "right"] * 2, step_s=[0.5] * 4)
    loaded = load_dataset(saved(dataset, tmp_path, "lab"))
    assert (loaded.name, loaded.simulated, loaded.channels) == ("lab", True, dataset.channels)
    np.testing.assert_equal(loaded.columns(), dataset.columns())
    np.testing.assert_equal(loaded.curves, dataset.curves)
    assert loaded.digest() == dataset.digest()


def test_doubles_and_numbered_people_are_read(tmp_path):
    np.savez(tmp_path / "d.npz", **GOOD | {"curves": CURVES.astype(float), "person": [1, 1, 2, 2]})
    dataset = load_dataset(tmp_path / "d.npz")
    assert (dataset.curves.dtype, dataset.people.tolist()) == (np.float32, ["1", "2"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"curves": WITH_NAN}, r"NaN.*row 2 \(right foot, Fz\)"),
        ({"curves": CURVES.astype(float) * 1e300}, "NaN or infinity"),
        ({"curves": CURVES[:, 0]}, r"shape \(passes, 2, channels, frames\)"),
        ({"curves": CURVES[:, :, :1]}, "a channel is missing"),
        ({"curves": CURVES[..., :3]}, "3 frames"),
        ({"curves": CURVES[:0]}, "no passes"),
        ({"channels": ["Fz", "Fz"]}, "at most once"),
        ({"channels": ["Fx", "vertical"]}, "vertical"),
        ({"person": None}, "missing person"),
        ({"person": list("aab")}, "misaligned.*'person'"),
        ({"person": ["a", "a", " ", "b"]}, "row 2; every pass needs a person"),
        ({"person": np.array(list("aabb"), object)}, "pickled"),
        ({"session": [1, 2]}, "misaligned.*'session'"),
        ({"stance_s": np.ones(4)}, r"misaligned.*\(4, 2\)"),
        ({"body_weight_n": [700, 700, np.nan, 700]}, "'body_weight_n' is nan in row 2"),
        ({"first_foot": list("LRLR")}, "use left or right"),
        ({"same_footwear": list("YYNN")}, "true or false"),
        ({"fold": [0, 1, 1, 1]}, "same for all of a person's passes"),
        ({"unit": "kg"}, "'N' or 'BW'"),
        ({"unit": ["N", "N"]}, "single"),
        ({"version": 3}, "newer.*upgrade"),
    ],
)
def test_a_malformed_dataset_is_refused_with_the_cause(tmp_path, change, cause):
    arrays = {key: value for key, value in (GOOD | change).items() if value is not None}
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(DatasetError, match=rf"d\.npz.*{cause}"):
        load_dataset(tmp_path / "d.npz")


def test_a_missing_cut_or_oversized_file_is_refused(tmp_path, monkeypatch):
    with pytest.raises(DatasetError, match="No such file"):
        load_dataset(tmp_path / "absent.npz")
    path = saved(cohort(), tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(format, "MAX_BYTES", 1000)
        with pytest.raises(DatasetError, match="unpacks to over"):
            load_dataset(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(DatasetError, match="not a whole"):
        load_dataset(path)


def test_picking_rows_and_channels_keeps_them_aligned():
    dataset = cohort(session=[1, 2, 3, 4])
    picked = dataset.subset(np.array([6, 1])).with_channels(["Fz"])
    assert (picked.person.tolist(), picked.session.tolist()) == (["p001", "p000"], [3, 2])
    np.testing.assert_equal(picked.curves, dataset.curves[[6, 1], :, 1:])
    with pytest.raises(DatasetError, match="no channel Mz"):
        dataset.with_channels(["Mz"])


def test_the_digest_follows_the_labels_and_fingerprints_do_not():
    dataset = cohort()
    relabelled = dataclasses.replace(dataset, person=dataset.person[::-1])
    assert relabelled.digest() != dataset.digest()
    assert relabelled.fingerprints().tolist() == dataset.fingerprints().tolist()
    assert len(set(dataset.fingerprints())) == len(dataset)
