"""What a user would write instead of treadid, written well, for `treadid bench` to race.

It runs the paper's network. It has no quality gate, threshold or database, and filters a step in a
single call.
"""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.signal import butter, sosfiltfilt
from torch import nn

from treadid.core import FRAMES, THRESHOLD_N
from treadid.model.inputs import Floats32
from treadid.signals import CHANNELS, CX, FZ, MX, MY, Floats
from treadid_training.recipes.paper import PaperNetwork


class Peer:
    def __init__(self, rate_hz: float, people: int) -> None:
        torch.set_num_threads(1)
        self._rate_hz = rate_hz
        self._sections = butter(4, 30, fs=rate_hz, output="sos")
        # Untrained weights and random people cost the same time as real ones.
        self._paper = PaperNetwork("paper-fcnn", len(CHANNELS), FRAMES).eval()
        width = embed(self._paper, np.zeros((2, len(CHANNELS), FRAMES))).shape[1]
        self._gallery = np.random.default_rng(0).standard_normal((people, width), np.float32)
        self._half_squares = np.square(self._gallery).sum(axis=1) / 2

    def preprocess(self, stances: Sequence[Floats]) -> Floats:
        return np.stack([self._stance(loads.T, FRAMES)[0] for loads in stances])

    def decide(self, stances: Sequence[Floats]) -> int:
        (embedding,) = embed(self._paper, self.preprocess(stances))
        return int(np.argmin(self._half_squares - self._gallery @ embedding))

    def _stance(self, loads: Floats, frames: int) -> tuple[Floats, Floats]:
        """Return the curves, and when the stance starts and ends in seconds."""
        fz = np.maximum(loads[FZ], THRESHOLD_N)
        channels = np.vstack([loads, -loads[MY] / fz, loads[MX] / fz])
        filtered = sosfiltfilt(self._sections, channels, padlen=round(0.15 * self._rate_hz))
        fz = filtered[FZ]
        first, last = np.flatnonzero(fz >= THRESHOLD_N)[[0, -1]]
        start = np.interp(THRESHOLD_N, fz[[first - 1, first]], [first - 1, first])
        end = np.interp(THRESHOLD_N, fz[[last + 1, last]], [last + 1, last])
        trim = 0.05 * (end - start)
        loads_at = np.linspace(start, end, frames)
        cop_at = np.linspace(start + trim, end - trim, frames)
        samples = np.arange(len(fz), dtype=float)
        curves = np.array(
            [np.interp(loads_at, samples, channel) for channel in filtered[:CX]]
            + [np.interp(cop_at, samples, channel) for channel in filtered[CX:]]
        )
        curves[CX:] -= curves[CX:, :1]
        return curves, np.array([start, end]) / self._rate_hz


def embed(network: nn.Module, *inputs: Floats) -> Floats32:
    with torch.inference_mode():
        return network(*(torch.from_numpy(values[None]).float() for values in inputs)).numpy()
