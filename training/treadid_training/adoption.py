"""Make a door's model of a network that was trained elsewhere, by measuring the scorer's prior."""

import os
from pathlib import Path

import numpy as np

from treadid.datasets.format import Dataset
from treadid.errors import ModelError
from treadid.model.metadata import Inputs, ModelInfo
from treadid_export import foreign
from treadid_export.model_file import Exported, Graph, export_model, trace
from treadid_training.fitting.scorer_prior import Lab, with_prior
from treadid_training.own_models import checked, is_module
from treadid_training.own_network import OwnNetwork, check_for_door, check_width
from treadid_training.registry import OWN
from treadid_training.runs import Run
from treadid_training.training import example_of, preprocessing_of
from treadid_training.validation import split_validation

# A gallery keeps embeddings at half precision, which holds sizes in this range with room to spare.
SIZE_RANGE = (1e-3, 1e4)


def adopt(network: object, dataset: Dataset, seed: int, int8: bool) -> Exported:
    """`network` is a torch module or an ONNX file, and reads curves as the dataset holds them."""
    if dataset.steps == 1:
        raise ModelError(f"{dataset.name} holds single steps, and your own network needs two")
    fitting, held_out = split_validation(dataset, Run(OWN, seed))
    inputs = Inputs.model_validate(
        {"channels": dataset.channels, "frames": dataset.frames, "unit": dataset.unit}
    )
    graph = _graph_of(network, inputs, example_of(dataset))
    check_width(graph.expected[0])
    if not SIZE_RANGE[0] <= (size := np.abs(graph.expected).max()) <= SIZE_RANGE[1]:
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
    model = export_model(graph, info, int8).model
    info = with_prior(info, [Lab.of(model, fitting)], [Lab.of(model, held_out)])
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
    embeddings = checked(foreign.run(content, example.curves), len(example), str(network))
    return Graph(content, example, embeddings[None])
