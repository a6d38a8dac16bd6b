"""Loads a model's ONNX file, checks it, and runs it to turn passes into embeddings.

A file ends in a *seal*: one more entry of ONNX metadata, whose value is the SHA-256, in
hexadecimal, of all the bytes before it. Damaged weights would still run, and would shift every
score. The seal finds such accidents, but not forgery.
"""

import hashlib
import os
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from treadid.errors import ModelError
from treadid.gait.features import Features
from treadid.gait.step import Side
from treadid.model.inputs import BATCH_PASSES, CONTEXT, Floats32, graph_inputs, input_batches
from treadid.model.metadata import FIRST_SEALED_VERSION, METADATA_KEY, ModelInfo, parse_info

SHIPPED_FILE = "shipped.onnx"
TRUSTED_PEOPLE = 10  # a prior that was checked on fewer held-out people earns a warning
# The seal up to its value, in protobuf: metadata_props (field 14, 82 bytes long), then its key
# (field 1), then the tag and length of its value.
_SEAL = b"\x72\x52\x0a\x0etreadid.sha256\x12\x40"


class Model:
    """A loaded model. Thread-safe. Raises ModelError if the content is not a treadid model."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.hash = hashlib.sha256(content).hexdigest()
        self._session = open_session(content)
        self._outputs = [self._session.get_outputs()[0].name]
        takes_one = any(node.shape[:1] == [1] for node in self._session.get_inputs())
        self._batch_passes = 1 if takes_one else BATCH_PASSES
        text = self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
        if text is None:
            raise ModelError(
                "this ONNX file is not from treadid, and lacks what a door needs. "
                "Add that with `treadid export FILE --dataset DATASET --out model.onnx`."
            )
        self.info: ModelInfo = parse_info(text)
        # The length of one step's embedding, or of a pass's if the model needs both steps at once.
        self.step_values = self._check_graph()
        _check_seal(content, required=self.info.version >= FIRST_SEALED_VERSION)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        try:
            return cls(Path(path).read_bytes())
        except OSError as error:
            raise ModelError(f"{path}: {error.strerror}. Give a model's .onnx file.") from error
        except ModelError as error:
            raise ModelError(f"{path}: {error}") from error

    @staticmethod
    @cache
    def shipped() -> "Model":
        return Model(files("treadid.model").joinpath(SHIPPED_FILE).read_bytes())

    @property
    def one_step(self) -> bool:
        """Whether the model can embed a step without its neighbour."""
        return self.info.inputs.one_step

    @property
    def frames(self) -> int:
        return self.info.inputs.frames

    @property
    def caution(self) -> str | None:
        """A warning for the user if the stranger rate cannot be relied on with this model."""
        if self.info.trained_on.get("simulated"):
            cause = "was trained on simulated walkers"
        elif self.info.prior.people < TRUSTED_PEOPLE:
            cause = f"was checked on only {self.info.prior.people} held-out people"
        else:
            return None
        return (
            f"This model {cause}, so a small gallery may name far more strangers than "
            "`stranger_percent`. Train on more real people, or run `treadid model use --shipped`."
        )

    def embed(self, features: Features, foot: Side | None = None) -> Floats32:
        """Return embeddings shaped (passes, values). With `foot`, use only that foot's step.

        Frames, channels and units are converted. Raises ModelError if that cannot be done.
        """
        if len(features) <= self._batch_passes:
            feeds = graph_inputs(self.info.inputs, features, foot)
            return self._session.run(self._outputs, feeds)[0]
        batches = input_batches(self.info.inputs, features, foot, self._batch_passes)
        return np.concatenate([self._session.run(self._outputs, some)[0] for some in batches])

    def _check_graph(self) -> int:
        """Check the graph's shapes against the metadata, and return `step_values`."""
        inputs = self.info.inputs
        expected = {"curves": [2, len(inputs.channels + inputs.optional_channels), inputs.frames]}
        if inputs.context:
            expected["context"] = [len(CONTEXT)]
        found = {node.name: node.shape[1:] for node in self._session.get_inputs()}
        width = self._session.get_outputs()[0].shape[-1] if found == expected else None
        feet = 2 if inputs.one_step else 1
        values = (width - self.info.unused_values) // feet if isinstance(width, int) else 0
        prior = self.info.prior
        described = {sum(part.values for part in self.info.parts), len(prior.centre)}
        described |= {covariance.size for covariance in prior.covariances or ()}
        if values < 1 or described - {0, values}:
            raise ModelError("the model's graph does not fit its metadata. Export it again.")
        return values


class _HasModel(Protocol):
    """Anything that carries a model, as the result of `train` does."""

    @property
    def model(self) -> Model: ...


ModelLike = str | os.PathLike[str] | Model | _HasModel


def load_model(model: ModelLike | None) -> Model:
    """Return the model that a user means. None means the shipped one."""
    if model is None:
        return Model.shipped()
    if isinstance(model, str | os.PathLike):
        return Model.load(model)
    if isinstance(loaded := getattr(model, "model", model), Model):
        return loaded
    raise ModelError(
        f"a {type(model).__name__} is no treadid model; make one of it with `treadid.export`"
    )


def open_session(content: bytes) -> Any:
    """Return an onnxruntime session on one CPU thread. Raises ModelError."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # One pass is too little work to share out, and a pool's threads would spin between walkers.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no other base
        raise ModelError(
            "this is not an ONNX model, or it is damaged. Make one with `treadid train`."
        ) from error


def sealed(content: bytes) -> bytes:
    """Return an ONNX file with its seal appended."""
    return content + _SEAL + hashlib.sha256(content + _SEAL).hexdigest().encode()


def _check_seal(content: bytes, required: bool) -> None:
    """Raises ModelError if the seal is broken, or is missing where it is required."""
    body, seal, _ = content.rpartition(_SEAL)
    if (seal or required) and not (seal and content.startswith(sealed(body))):
        raise ModelError(
            "the model is damaged: it fails its own checksum. Copy it again, or export it again."
        )
