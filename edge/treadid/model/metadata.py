"""What a model file says of itself: one JSON object in the ONNX metadata, under `METADATA_KEY`."""

import base64
import json
import math
from functools import lru_cache
from typing import Any, Literal, Self

import numpy as np
from pydantic import (
    Base64Bytes,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    model_validator,
)

from treadid.errors import ModelError
from treadid.signals import ChannelSet, Floats

METADATA_KEY = "treadid"
METADATA_VERSION = 3
FIRST_SEALED_VERSION = 2

Channel = Literal["Fx", "Fy", "Fz", "Mx", "My", "Mz", "Cx", "Cy"]


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Inputs(Strict):
    """What the graph reads: `curves` (passes, 2, channels, frames), and perhaps `context`."""

    channels: tuple[Channel, ...] = Field(min_length=1)
    frames: int = Field(ge=2, le=10_000)
    unit: Literal["N", "BW", "any"]
    # "feet": left, then right mirrored. "walked": in the order walked and not mirrored.
    order: Literal["feet", "walked"] = "feet"
    optional_channels: tuple[Channel, ...] = ()  # follow `channels`; NaN where the data has none
    context: bool = False  # whether it reads the times and the weight too
    one_step: bool = False  # whether one foot may be NaN
    # Each half of the embedding comes from one foot alone, whose unseen frames may be NaN.
    step_by_step: bool = False


class Preprocessing(Strict):
    """How the curves were made. A door refuses a model that asks for others than these."""

    threshold_n: float = 50
    filter_order: int = 4
    cutoff_hz: float = 30


class EmbeddingPart(Strict):
    """A run of each step's values, and what a floor must measure for them to mean anything."""

    values: int = Field(ge=1)
    needs: ChannelSet
    lateral: bool = False  # they also need to know whether the foot was the left or the right


class Covariance(Strict):
    triangle: Base64Bytes = Field(repr=False)  # the lower one, by rows, as little-endian float32

    @classmethod
    def of(cls, matrix: Floats) -> Self:
        values = matrix[np.tril_indices(len(matrix))].astype("<f4")
        return cls(triangle=base64.b64encode(values.tobytes()))

    @property
    def size(self) -> int:
        return math.isqrt(len(self.triangle) // 2)

    def matrix(self) -> Floats:
        return _symmetric(self.triangle, self.size)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not np.isfinite(np.linalg.cholesky(self.matrix())).all():
            raise ValueError("not finite")
        return self


@lru_cache(maxsize=6)
def _symmetric(triangle: bytes, size: int) -> Floats:
    lower = np.zeros((size, size))
    lower[np.tril_indices(size)] = np.frombuffer(triangle, "<f4")
    return lower + np.tril(lower, -1).T


class Tail(Strict):
    """The normal distribution that strangers' higher standardised scores follow."""

    middle: float = 2
    spread: float = Field(default=2.2, ge=0)


class Prior(Strict):
    """What the scorer assumes of a site until its gallery shows better.

    The defaults are cautious ones, for a model whose training measured none of this.
    """

    centre: tuple[float, ...] = ()  # of a step's embedding; empty for zero
    # From step to step, from person to person, and of half the difference between a person's feet.
    covariances: tuple[Covariance, Covariance, Covariance] | None = None
    strangers: tuple[Tail, Tail] = (Tail(), Tail())  # of their crossings, and of their lone steps
    people: int = 0  # how many held-out people `strangers` rests on


class ModelInfo(Strict):
    version: int = METADATA_VERSION
    recipe: str
    inputs: Inputs
    parts: tuple[EmbeddingPart, ...] = ()  # without any, a step's values are one part
    unused_values: int = Field(default=0, ge=0)  # at the end of the graph's output
    prior: Prior = Prior()
    preprocessing: Preprocessing = Preprocessing()
    trained_on: dict[str, JsonValue] = Field(default_factory=dict)  # for people to read


def parse_info(text: str) -> ModelInfo:
    """Raises ModelError if the metadata is damaged, or of a newer version."""
    try:
        fields = json.loads(text)
        if fields["version"] > METADATA_VERSION:
            raise ModelError(
                f"the model's metadata has version {fields['version']}, and this treadid reads "
                f"up to {METADATA_VERSION}. Upgrade treadid."
            )
        return ModelInfo.model_validate(_migrated(fields) if "scoring" in fields else fields)
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        raise ModelError(f"the model's metadata is damaged ({cause}). Export it again.") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ModelError("the model's metadata is damaged. Export it again.") from error


def _migrated(fields: dict[str, Any]) -> dict[str, Any]:
    """Versions 1 and 2 described a cosine or a distance, with its thresholds, and had no prior."""
    scoring, calibration = fields.pop("scoring"), fields.pop("calibration", None) or {}
    return fields | {
        "parts": [
            {key: part[key] for key in EmbeddingPart.model_fields}
            for part in scoring.get("parts", ())
        ],
        "unused_values": 2 if scoring.get("weight_penalty") else 0,  # a body weight, and its trust
        "prior": {"people": calibration.get("people", 0)},
    }
