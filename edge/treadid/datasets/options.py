"""A researcher's options for making curves and datasets, and their form as Python keywords."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, TypeVar

from treadid import core
from treadid.errors import DatasetError
from treadid.recordings import ReadOptions

_THRESHOLDS_N = (10.0, 100.0)
_CUTOFFS_HZ = (5.0, 500.0)

_Function = TypeVar("_Function", bound=Callable[..., Any])

# The flags whose fields have another name, because a field's name includes its unit.
_FIELD_OF_FLAG = {
    "threshold": "threshold_n",
    "cutoff": "cutoff_hz",
    "rate": "rate_hz",
    "start": "start_s",
    "end": "end_s",
    "plate_size": "plate_size_m",
    "plate_centre": "plate_centres_m",
}


@dataclass(frozen=True)
class Filtering:
    """The force that bounds a stance, and the low-pass filter's cut-off.

    The defaults are the paper's, and a door uses no others.
    """

    threshold_n: float = core.THRESHOLD_N
    cutoff_hz: float = core.CUTOFF_HZ

    def __post_init__(self) -> None:
        for what, value, (low, high), unit in [
            ("stance threshold", self.threshold_n, _THRESHOLDS_N, "N"),
            ("filter's cut-off", self.cutoff_hz, _CUTOFFS_HZ, "Hz"),
        ]:
            if not low <= value <= high:
                raise DatasetError(
                    f"the {what} is {value:g} {unit}. Use {low:g} to {high:g} {unit}"
                )

    def __str__(self) -> str:
        return f"a {self.threshold_n:g} N threshold and a {self.cutoff_hz:g} Hz filter"


DEFAULT_FILTERING = Filtering()


@dataclass(frozen=True)
class ImportOptions:
    """What kind of dataset to make."""

    preprocessing: Filtering = DEFAULT_FILTERING
    single_steps: bool = False
    # "plate" or "foot". None means "plate", unless a file's moments are about a far-off point.
    moments_about: str | None = None

    def __post_init__(self) -> None:
        if self.moments_about not in (None, "plate", "foot"):
            raise DatasetError(f"moments cannot be about {self.moments_about!r}. Use plate or foot")


def flags_in_signature(function: _Function) -> _Function:
    """List every flag in a function's signature, in place of `**flags`.

    This lets `help` and a notebook's completion show them.
    """
    flag_of = {setting: flag for flag, setting in _FIELD_OF_FLAG.items()}
    defaults = asdict(Filtering()) | asdict(ReadOptions()) | {"level": False}
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    flags = [
        inspect.Parameter(flag_of.get(name, name), inspect.Parameter.KEYWORD_ONLY, default=default)
        for name, default in defaults.items()
    ]
    vars(function)["__signature__"] = signature.replace(parameters=own + flags)
    return function


def with_flags(
    options: ReadOptions | None, preprocessing: Filtering, flags: Mapping[str, Any]
) -> tuple[ReadOptions, Filtering]:
    """Return the settings with these flags applied, such as {"rate": 1000} for --rate 1000."""
    given = {_FIELD_OF_FLAG.get(flag, flag): value for flag, value in flags.items()}
    if "level" in given:
        given["tilted"] = False if given.pop("level") else given.get("tilted")
    if len(centres := given.get("plate_centres_m", ())) and not hasattr(centres[0], "__len__"):
        given["plate_centres_m"] = [centres]
    reading, filtering = (
        {field.name: given.pop(field.name) for field in fields(kind) if field.name in given}
        for kind in (ReadOptions, Filtering)
    )
    if given:
        raise TypeError(
            f"there is no keyword {next(iter(given))!r}. Keywords are the command's flags, such "
            "as force_unit for --force-unit"
        )
    return replace(options or ReadOptions(), **reading), replace(preprocessing, **filtering)
