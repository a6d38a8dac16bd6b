import dataclasses
import json

import numpy as np
import onnx
import pytest

from treadid.errors import ModelError
from treadid.gait.analysis import analyse
from treadid.gait.features import Features, features_of
from treadid.gait.step import Pass
from treadid.model.metadata import METADATA_KEY
from treadid.model.runtime import BATCH_PASSES, Model
from treadid.scoring.embeddings import coverage_of, covered_values, embed_steps
from treadid.signals import ChannelSet
from treadid.simulator import Walker


@pytest.fixture(scope="module")
def walks():
    return [analyse(Walker(seed).walk()).passes[0] for seed in range(3)]


def with_metadata(text):
    graph = onnx.load_from_string(Model.shipped().content)
    onnx.helper.set_model_props(graph, {} if text is None else {METADATA_KEY: text})
    return graph.SerializeToString()


def changed(**fields):
    return json.dumps(json.loads(Model.shipped().info.model_dump_json()) | fields)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "not from treadid"),
        ("[]", "metadata is damaged"),
        ("{", "metadata is damaged"),
        (changed(version=4, novelty=1), "version 4.*Upgrade"),
        (changed(prior={"people": "many"}), r"damaged \(prior.people"),
        (changed(prior={"covariances": [{"triangle": "AACAvw=="}] * 3}), "damaged.*definite"),
        (changed(prior={"centre": [0.5]}), "does not fit"),
        (changed(inputs={"channels": ["Fz"], "frames": 9, "unit": "N"}), "does not fit"),
    ],
    ids=range(8),
)
def test_bad_metadata_is_refused_with_its_cause(text, message):
    with pytest.raises(ModelError, match=message):
        Model(with_metadata(text))


@pytest.mark.parametrize("length", [0, 10, 100_000])
def test_a_truncated_file_is_refused_by_name(tmp_path, length):
    (tmp_path / "cut.onnx").write_bytes(Model.shipped().content[:length])
    with pytest.raises(ModelError, match=r"cut\.onnx: this is not an ONNX model"):
        Model.load(tmp_path / "cut.onnx")


def test_a_pass_embeds_alike_alone_and_in_any_batch(walks):
    model = Model.shipped()
    many = model.embed(features_of(walks * (BATCH_PASSES // 2), model.frames))
    assert len(many) > BATCH_PASSES
    assert many[-1] == pytest.approx(
        model.embed(features_of(walks[-1:], model.frames))[0], abs=1e-4
    )


def test_300_frames_embed_as_the_models_own_do(walks):
    model = Model.shipped()
    own, converted = (model.embed(features_of(walks, frames)) for frames in (model.frames, 300))
    assert np.linalg.norm(own - converted) < 0.03 * np.linalg.norm(own)


def test_a_lone_step_embeds_as_that_foot_of_its_pass(walks):
    model, step = Model.shipped(), walks[0].steps[1]
    alone = model.embed(features_of([Pass((step,))]), step.side)
    assert np.isfinite(alone).all()
    assert alone == pytest.approx(model.embed(features_of(walks[:1]), step.side), abs=1e-5)


def test_gait_is_free_of_the_unit(walks):
    model, features = Model.shipped(), features_of(walks)
    forces = Features(features.curves[:, :, :3], features.channels[:3], "N")
    newtons = model.embed(dataclasses.replace(forces, body_weight_n=features.body_weight_n))
    weights = model.embed(dataclasses.replace(forces, curves=forces.curves / 700, unit="BW"))
    assert newtons == pytest.approx(weights, abs=1e-3)


@pytest.mark.parametrize("channels", [ChannelSet.FZ, ChannelSet.FZ_COP, ChannelSet.FORCES])
def test_a_part_does_not_depend_on_channels_that_it_does_not_need(walks, channels):
    model = Model.shipped()
    poorer = Pass(tuple(dataclasses.replace(step, channels=channels) for step in walks[0].steps))
    full, less = embed_steps(model, features_of([walks[0], poorer]))
    shared = covered_values(model.info.parts, model.step_values, coverage_of(channels, True))
    assert full[:, shared] == pytest.approx(less[:, shared], abs=1e-4)
    assert full[:, ~shared] != pytest.approx(less[:, ~shared], abs=0.1)


def test_where_the_foot_lands_on_the_plate_changes_nothing(walks):
    def moved(step):
        loads = step.loads.copy()
        loads[:, 3:] += np.cross([0.08, -0.05, 0], loads[:, :3])
        return dataclasses.replace(step, loads=loads)

    both = Model.shipped().embed(features_of([walks[0], Pass(tuple(map(moved, walks[0].steps)))]))
    assert both[0] == pytest.approx(both[1], abs=2e-3)


@pytest.mark.parametrize("share", [0.2, 0.5])
def test_a_model_with_zeroed_weights_is_refused(share):
    content = bytearray(Model.shipped().content)
    tensors = onnx.load_from_string(bytes(content)).graph.initializer
    weights = max((tensor.raw_data for tensor in tensors), key=len)
    start = content.index(weights) + round(share * len(weights))
    content[start : start + 8192] = bytes(8192)
    with pytest.raises(ModelError, match="checksum"):
        Model(bytes(content))


def test_a_pass_without_moments_takes_none_from_its_company(walks):
    steps = [dataclasses.replace(step, channels=ChannelSet.FORCES) for step in walks[0].steps]
    passes, model = [Pass(tuple(steps)), *walks], Model.shipped()
    together = model.embed(features_of(passes))
    alone = np.vstack([model.embed(features_of([walk])) for walk in passes])
    np.testing.assert_allclose(together, alone, atol=1e-4)
    assert not np.allclose(together[0], together[1], atol=0.01)
