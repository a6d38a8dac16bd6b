"""The choices that a researcher may make in turning contacts into curves.

The commands' reading and filtering flags, as keywords of Python calls.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, TypeVar

from treadid import core
from treadid.core.curves import CUTOFF_HZ
from treadid.errors import DatasetError
from treadid.recordings import ReadOptions

THRESHOLDS_N = (10.0, 100.0)
CUTOFFS_HZ = (5.0, 500.0)


@dataclass(frozen=True)
class Filtering:
    """The defaults are the paper's, and the only ones that a door uses."""

    threshold_n: float = core.THRESHOLD_N
    cutoff_hz: float = CUTOFF_HZ

    def __post_init__(self) -> None:
        for what, value, (low, high), unit in [
            ("stance threshold", self.threshold_n, THRESHOLDS_N, "N"),
            ("filter's cut-off", self.cutoff_hz, CUTOFFS_HZ, "Hz"),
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
    moments_about: str | None = None  # by default the plate's centre, unless a file hides it

    def __post_init__(self) -> None:
        if self.moments_about not in (None, "plate", "foot"):
            raise DatasetError(f"moments cannot be about {self.moments_about!r}. Use plate or foot")


Function = TypeVar("Function", bound=Callable[..., Any])

# These settings name their unit, which their flags do not.
_SETTINGS = {
    "threshold": "threshold_n",
    "cutoff": "cutoff_hz",
    "rate": "rate_hz",
    "start": "start_s",
    "end": "end_s",
    "plate_size": "plate_size_m",
    "plate_centre": "plate_centres_m",
}


def flags_in_signature(function: Function) -> Function:
    """Show each flag in place of a function's `**flags`, for `help` and a notebook's completion."""
    flag_of = {setting: flag for flag, setting in _SETTINGS.items()}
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
    given = {_SETTINGS.get(flag, flag): value for flag, value in flags.items()}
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
