import numpy as np
import pytest
import torch

from testbed.cohort import cohort
from treadid.errors import DatasetError
from treadid_training.recipes import PAPER_NETWORKS
from treadid_training.recipes.interface import Run
from treadid_training.recipes.paper import PaperNetwork
from treadid_training.trainer import train


def at_300_frames(recipe, channels):
    with torch.device("meta"):
        return PaperNetwork(recipe, channels, 300)


def parameters(network):
    return sum(weights.numel() for weights in network.parameters())


def test_parameter_counts_are_the_papers():
    assert parameters(at_300_frames("paper-fcnn", 1)) == 226_050
    assert round(parameters(at_300_frames("paper-cnn", 1)), -3) == 15_305_000


@pytest.mark.parametrize(
    ("recipe", "widths"),
    [
        ("paper-fcnn", (4800, 1600, 800)),
        ("paper-cnn", (6400, 2133, 711)),
        ("paper-clstm", (6400, 2133, 711)),
        ("paper-cbilstm", (12800, 3200, 800)),
        ("paper-ctnn", (6400, 2133, 711)),
    ],
)
def test_widths_are_the_papers(recipe, widths):
    first, *_, last = at_300_frames(recipe, 8).layers[-4:]
    assert (first.in_features, last.in_features, last.out_features) == widths


@pytest.mark.slow
@pytest.mark.parametrize("recipe", [*PAPER_NETWORKS, "linear"])
def test_a_pass_embeds_the_same_alone_in_any_batch_and_through_onnx(recipe):
    dataset = cohort(people=6, frames=37, first_foot=["left", "right"] * 2)
    checkpoint = train([dataset], Run(recipe, settings={} if recipe == "linear" else {"epochs": 2}))
    expected = checkpoint.trained.embed(dataset)
    # Far less than what tells two passes apart.
    tolerance = 1e-3 * np.abs(expected[0] - expected[1]).max()
    for model in (checkpoint.trained, checkpoint.export().model):
        for rows in ([5], [9, 5, 20], np.arange(24)[::-1]):
            embeddings = model.embed(dataset.subset(np.array(rows)))
            np.testing.assert_allclose(embeddings, expected[rows], atol=tolerance, rtol=0)


def test_too_few_frames_to_pool_are_refused():
    with pytest.raises(DatasetError, match="12 frames"):
        PaperNetwork("paper-cnn", 1, 11)
