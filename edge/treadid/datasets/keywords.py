"""The commands' reading and filtering flags, as keywords of Python calls."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import asdict, fields, replace
from typing import Any, TypeVar

from treadid.datasets.preprocessing import Filtering
from treadid.recordings import ReadOptions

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


def listing_flags(function: Function) -> Function:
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
