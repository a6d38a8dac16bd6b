"""A model file's check of itself. Damaged weights still run, and would shift every score.

The seal is one more entry of ONNX metadata, appended to the file. Its value is the SHA-256, in
hexadecimal, of all bytes before that value. It finds accidents, not forgery.

A model: one ONNX file that turns passes into embeddings.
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

# In protobuf: metadata_props (field 14, 82 bytes), its key (field 1), and the head of its value.
SEAL = b"\x72\x52\x0a\x0etreadid.sha256\x12\x40"


def sealed(content: bytes) -> bytes:
    return content + SEAL + hashlib.sha256(content + SEAL).hexdigest().encode()


def check_seal(content: bytes, required: bool) -> None:
    """Raises ModelError if the seal is broken, or is missing where it is required."""
    body, seal, _ = content.rpartition(SEAL)
    if (seal or required) and not (seal and content.startswith(sealed(body))):
        raise ModelError(
            "the model is damaged: it fails its own checksum. Copy it again, or export it again."
        )


SHIPPED_FILE = "shipped.onnx"
TRUSTED_PEOPLE = 10  # behind a prior


class Model:
    """Thread-safe. The constructors raise ModelError for a file that is no treadid model."""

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
        self.step_values = self._check_graph()  # in the embedding of a step, or of a pair
        check_seal(content, required=self.info.version >= FIRST_SEALED_VERSION)

    @classmethod
    def from_bytes(cls, content: bytes) -> "Model":
        return cls(content)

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
        return self.info.inputs.one_step

    @property
    def frames(self) -> int:
        return self.info.inputs.frames

    @property
    def caution(self) -> str | None:
        """Say why the stranger rate cannot be relied on, if so."""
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
        """Return (passes, dimensions). Every pass must hold both feet, or else `foot`.

        Frames, channels and units are converted. Raises ModelError if that cannot be done.
        """
        if len(features) <= self._batch_passes:
            feeds = graph_inputs(self.info.inputs, features, foot)
            return self._session.run(self._outputs, feeds)[0]
        batches = input_batches(self.info.inputs, features, foot, self._batch_passes)
        return np.concatenate([self._session.run(self._outputs, some)[0] for some in batches])

    def _check_graph(self) -> int:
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


class HasModel(Protocol):
    """What `train` returns."""

    @property
    def model(self) -> Model: ...


ModelLike = str | os.PathLike[str] | Model | HasModel


def load_model(model: ModelLike | None) -> Model:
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
