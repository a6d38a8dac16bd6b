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


def as_one(walks: Sequence[Pass]) -> Pass:
    """Return all the steps of a crossing's passes, each once."""
    steps = {step.start_s: step for walk in walks for step in walk.steps}
    return replace(walks[-1], steps=tuple(steps.values()))


def encode_crossing(walks: Sequence[Pass]) -> bytes:
    """Consecutive passes share a step, which is stored once."""
    whole = as_one(walks)
    starts_s = [step.start_s for step in whole.steps]
    passes = [[starts_s.index(step.start_s) for step in walk.steps] for walk in walks]
    return encode_pass(whole, passes=passes)


def decode_crossing(data: bytes) -> list[Pass]:
    whole = decode_pass(data)
    passes = read_header(data).get("passes", [range(len(whole.steps))])
    return [replace(whole, steps=tuple(whole.steps[at] for at in places)) for places in passes]


def encode_pass(walk: Pass, **more: object) -> bytes:
    header = {
        "version": VERSION,
        **more,
        "direction": walk.direction,
        "simulated": bool(walk.simulated),
        "steps": [describe_step(step) | {"samples": len(step.loads)} for step in walk.steps],
    }
    loads = b"".join(step.loads.astype("<f4").tobytes() for step in walk.steps)
    return json.dumps(header).encode() + b"\n" + loads


def read_header(data: bytes) -> dict[str, Any]:
    """Raise GalleryError for steps that this treadid cannot read."""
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
        # Version 1 said only whether there were moments.
        implied = ChannelSet.of(shear=True, cop=fields.pop("has_moments", False))
        fields["channels"] = ChannelSet(fields.get("channels", implied))
        fields["seen"] = tuple(fields.get("seen", WHOLE))
        steps.append(Step(**fields, loads=loads[:samples]))
        loads = loads[samples:]
    return Pass(tuple(steps), direction=header["direction"], simulated=header["simulated"])
