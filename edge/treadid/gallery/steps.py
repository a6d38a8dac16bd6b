"""A pass or a crossing as bytes: a line of JSON, then the loads as little-endian float32."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from treadid.errors import GalleryError
from treadid.gait.step import WHOLE, Pass, Step
from treadid.signals import LOADS, ChannelSet

VERSION = 3


def describe_step(step: Step) -> dict[str, Any]:
    """Return everything about a step but its loads."""
    return {
        "plate": int(step.plate),
        "rate_hz": float(step.rate_hz),
        "start_s": float(step.start_s),
        "end_s": float(step.end_s),
        "peak_n": float(step.peak_n),
        "side": step.side,
        "channels": step.channels.value,
        "side_known": bool(step.side_known),
        "seen": list(map(float, step.seen)),
        "whole_stance_s": step.whole_stance_s and float(step.whole_stance_s),
    }


def joined(passes: Sequence[Pass]) -> Pass:
    """Return one `Pass` that holds each step of a crossing's passes once."""
    steps = {step.start_s: step for pass_ in passes for step in pass_.steps}
    return replace(passes[-1], steps=tuple(steps.values()))


def encode_crossing(passes: Sequence[Pass]) -> bytes:
    """Encode a crossing's passes. A step that two of them share is stored once."""
    whole = joined(passes)
    starts_s = [step.start_s for step in whole.steps]
    places = [[starts_s.index(step.start_s) for step in pass_.steps] for pass_ in passes]
    return encode_pass(whole, passes=places)


def decode_crossing(data: bytes) -> list[Pass]:
    """Return the passes that `encode_crossing` was given. A lone encoded pass is read too."""
    whole = decode_pass(data)
    passes = read_header(data).get("passes", [range(len(whole.steps))])
    return [replace(whole, steps=tuple(whole.steps[at] for at in places)) for places in passes]


def encode_pass(pass_: Pass, **more: object) -> bytes:
    """Encode a pass. `more` is added to its header."""
    header = {
        "version": VERSION,
        **more,
        "direction": pass_.direction,
        "simulated": bool(pass_.simulated),
        "steps": [describe_step(step) | {"samples": len(step.loads)} for step in pass_.steps],
    }
    loads = b"".join(step.loads.astype("<f4").tobytes() for step in pass_.steps)
    return json.dumps(header).encode() + b"\n" + loads


def read_header(data: bytes) -> dict[str, Any]:
    """Return the line of JSON. Raises GalleryError if a newer treadid wrote it."""
    header = json.loads(data[: data.index(b"\n")])
    if header["version"] > VERSION:
        raise GalleryError("these steps were stored by a newer treadid. Upgrade this device")
    return header


def decode_pass(data: bytes) -> Pass:
    header, body = read_header(data), data.partition(b"\n")[2]
    loads = np.frombuffer(body, "<f4").reshape(-1, len(LOADS)).astype(np.float64)
    steps = []
    for fields in header["steps"]:
        samples = fields.pop("samples")
        # Version 1 had no `channels`. Its plates measured shear, and `has_moments` gives the rest.
        implied = ChannelSet.of(shear=True, cop=fields.pop("has_moments", False))
        fields["channels"] = ChannelSet(fields.get("channels", implied))
        fields["seen"] = tuple(fields.get("seen", WHOLE))
        steps.append(Step(**fields, loads=loads[:samples]))
        loads = loads[samples:]
    return Pass(tuple(steps), direction=header["direction"], simulated=header["simulated"])
