"""Makes a door's model of a network that was trained elsewhere."""

import os
from pathlib import Path

import numpy as np

from treadid.datasets.format import Dataset
from treadid.errors import ModelError
from treadid.model.metadata import Inputs, ModelInfo
from treadid_export import foreign
from treadid_export.model_file import Exported, Graph, export_model, trace
from treadid_training.data import example_of, inputs_of, preprocessing_of, split_validation
from treadid_training.evaluation.systems import checked_embeddings
from treadid_training.fitting.scorer_prior import EmbeddedLab, with_prior
from treadid_training.recipes import OWN
from treadid_training.recipes.interface import checked_seed, is_module
from treadid_training.recipes.own_network import OwnNetwork, check_for_door, check_width

# An embedding's largest value must lie in this range. A gallery stores embeddings at half
# precision, which holds such values with room to spare.
_SIZE_RANGE = (1e-3, 1e4)


def export_pretrained(network: object, dataset: Dataset, seed: int, int8: bool) -> Exported:
    """Export a torch module or an ONNX file, with the scorer's prior measured on `dataset`.

    The network must read curves as the dataset holds them.
    """
    if dataset.steps == 1:
        raise ModelError(f"{dataset.name} holds single steps, and your own network needs two")
    fitting, held_out = split_validation(dataset, checked_seed(seed))
    inputs = inputs_of(dataset)
    graph = _graph_of(network, inputs, example_of(dataset))
    check_width(graph.expected[0])
    if not _SIZE_RANGE[0] <= (size := np.abs(graph.expected).max()) <= _SIZE_RANGE[1]:
        raise ModelError(f"the network's values reach {size:.3g}; scale them to about 1")
    info = ModelInfo(
        recipe=OWN,
        inputs=inputs,
        preprocessing=preprocessing_of([dataset]),
        trained_on={
            "dataset": "unknown",
            "prior_from": dataset.name,
            "simulated": dataset.simulated,
        },
    )
    # The first export, which has no prior yet, serves only to embed the dataset.
    model = export_model(graph, info, int8).model
    info = with_prior(info, [EmbeddedLab.of(model, fitting)], [EmbeddedLab.of(model, held_out)])
    return export_model(graph, info, int8)


def _graph_of(network: object, inputs: Inputs, example: Dataset) -> Graph:
    if is_module(network):
        own = OwnNetwork(network).cpu()
        check_for_door(own, example.curves)
        return trace(own, inputs, example, one_pass=True)
    file = foreign.read_foreign(Path(network)) if isinstance(network, str | os.PathLike) else None
    if file is None:
        raise ModelError(
            "with a dataset, give a torch module, or an ONNX file that treadid did not make; "
            "a checkpoint needs no dataset"
        )
    content = foreign.conformed(file, example.curves)
    embeddings = foreign.run(content, example.curves)
    return Graph(content, example, checked_embeddings(embeddings, len(example), str(network))[None])
