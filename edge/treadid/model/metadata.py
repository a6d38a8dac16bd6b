"""What a model file says about itself: one JSON object in its ONNX metadata, under `METADATA_KEY`.

The fields of these classes are the keys of that object, so renaming one would break stored models.
"""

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


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Inputs(_Strict):
    """What the graph reads: `curves` (passes, 2, channels, frames), and perhaps `context`.

    Two flags tell three kinds of model apart:

        one_step  step_by_step  The model
        False     False         needs both steps, and gives one embedding for the pass
        True      False         can take one whole step, with the other foot NaN, but mixes the feet
                                if given both, so it is run once for each foot
        True      True          keeps the feet apart, so it is run once for both, and also takes
                                a partly seen step, whose unseen frames are NaN
    """

    channels: tuple[Channel, ...] = Field(min_length=1)
    frames: int = Field(ge=2, le=10_000)
    unit: Literal["N", "BW", "any"]
    # "feet": left, then right mirrored. "walked": in the order walked and not mirrored.
    order: Literal["feet", "walked"] = "feet"
    optional_channels: tuple[Channel, ...] = ()  # after `channels`; NaN if the data lacks them
    context: bool = False  # whether it also reads stance times and body weight
    one_step: bool = False
    step_by_step: bool = False


class Preprocessing(_Strict):
    """How the curves were made. A door refuses a model that differs from these defaults."""

    threshold_n: float = 50
    filter_order: int = 4
    cutoff_hz: float = 30


class EmbeddingPart(_Strict):
    """Consecutive values of an embedding, and what a floor must measure to give them meaning."""

    values: int = Field(ge=1)  # how many
    needs: ChannelSet
    lateral: bool = False  # whether they also need the foot's side to be known


class Covariance(_Strict):
    """A covariance matrix, stored compactly. It must be positive definite."""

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


class Tail(_Strict):
    """The normal distribution that fits the upper tail of impostors' standardised gait scores."""

    middle: float = 2  # its mean
    spread: float = Field(default=2.2, ge=0)  # its standard deviation


class Prior(_Strict):
    """What the scorer assumes of a site until its gallery shows better.

    The defaults are cautious ones, for a model whose training measured none of this.
    """

    centre: tuple[float, ...] = ()  # of a step's embedding; empty for zero
    # Within a person, between people, and of asymmetry: half the difference between the two feet.
    covariances: tuple[Covariance, Covariance, Covariance] | None = None
    strangers: tuple[Tail, Tail] = (Tail(), Tail())  # for whole crossings, and for lone steps
    people: int = 0  # how many held-out people `strangers` was measured on


class ModelInfo(_Strict):
    """All of a model's metadata."""

    version: int = METADATA_VERSION
    recipe: str
    inputs: Inputs
    parts: tuple[EmbeddingPart, ...] = ()  # if empty, the whole embedding is one part
    unused_values: int = Field(default=0, ge=0)  # ignored, at the end of the graph's output
    prior: Prior = Prior()
    preprocessing: Preprocessing = Preprocessing()
    trained_on: dict[str, JsonValue] = Field(default_factory=dict)  # for people to read


def parse_info(text: str) -> ModelInfo:
    """Read a model's metadata. Raises ModelError if it is damaged, or of a newer version."""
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
    """Convert metadata of version 1 or 2, which described its own scoring and had no prior."""
    scoring, thresholds = fields.pop("scoring"), fields.pop("calibration", None) or {}
    return fields | {
        "parts": [
            {key: part[key] for key in EmbeddingPart.model_fields}
            for part in scoring.get("parts", ())
        ],
        "unused_values": 2 if scoring.get("weight_penalty") else 0,  # a body weight, and its trust
        "prior": {"people": thresholds.get("people", 0)},
    }
