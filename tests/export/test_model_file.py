import numpy as np
import pytest
import torch

from testbed.cohort import cohort
from testbed.harness import ROOT
from treadid.errors import ModelError
from treadid.model.metadata import Inputs, ModelInfo
from treadid_export import model_file

PASSES = cohort(people=2, frames=50)
INFO = ModelInfo(
    recipe="test",
    inputs=Inputs(channels=PASSES.channels, frames=50, unit="N"),
)


class Network(torch.nn.Module):
    """A product of three dimensions, then one of two with a bias."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.each_foot = torch.nn.Parameter(torch.randn(100, 100))
        self.both = torch.nn.Linear(200, 200)

    def forward(self, curves):
        return self.both(((curves.flatten(2) - 400) @ self.each_foot).flatten(1) / 1000)


class MixesPasses(Network):
    def forward(self, curves):
        return super().forward(curves + curves.mean(dim=0) - 400)


def export_model(network, info, example, int8=False):
    return model_file.export_model(model_file.trace(network, info.inputs, example), info, int8)


@pytest.fixture(scope="module")
def exported():
    return export_model(Network(), INFO, PASSES)


@pytest.mark.slow
def test_the_file_describes_itself_and_not_the_machine(exported):
    assert exported.model.info == INFO
    assert str(ROOT).encode() not in exported.model.content


@pytest.mark.slow
def test_int8_is_a_quarter_of_the_size_and_treats_each_pass_alone(exported):
    int8 = export_model(Network(), INFO, PASSES, int8=True).model
    assert len(int8.content) < 0.3 * len(exported.model.content)
    together, exact = int8.embed(PASSES), exported.model.embed(PASSES)
    assert np.linalg.norm(together - exact) < 0.02 * np.linalg.norm(exact)
    np.testing.assert_equal(int8.embed(PASSES.subset(np.array([3])))[0], together[3])


def test_a_network_that_mixes_passes_fails_the_check():
    with pytest.raises(ModelError, match="differs from torch"):
        export_model(MixesPasses(), INFO, PASSES)


def test_a_graph_with_other_weights_fails_the_check(monkeypatch):
    other, to_onnx = Network().eval(), model_file._to_onnx
    other.both.weight.data *= 1.01
    monkeypatch.setattr(model_file, "_to_onnx", lambda _, example: to_onnx(other, example))
    with pytest.raises(ModelError, match="differs from torch"):
        export_model(Network(), INFO, PASSES)
