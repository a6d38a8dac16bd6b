"""The paper's five networks. Their widths follow the input, and are the paper's at 300 frames."""

import math

import torch
from torch import Tensor, nn

from treadid.errors import DatasetError

CONVOLUTIONS = ((32, 2), (64, 2), (128, 2), (256, 3))  # channels out, pooling
WIDTH = CONVOLUTIONS[-1][0]
POOLING = math.prod(pooling for _, pooling in CONVOLUTIONS)


class Standardised(nn.Module):
    """Standardise each feature, and run the layers."""

    def __init__(self, layers: nn.Module, channels: int, frames: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(2, channels, frames))
        self.scale = nn.Buffer(torch.ones(2, channels, frames))
        self.layers = layers

    def forward(self, curves: Tensor) -> Tensor:
        return self.layers(self.arranged((curves - self.mean) / self.scale))

    def arranged(self, steps: Tensor) -> Tensor:
        """Turn (passes, 2, channels, frames) into what the layers read."""
        return steps


class PaperNetwork(Standardised):
    """Its layers read the two steps joined end to end."""

    def __init__(self, recipe: str, channels: int, frames: int) -> None:
        super().__init__(nn.Sequential(*_layers(recipe, channels, 2 * frames)), channels, frames)

    def arranged(self, steps: Tensor) -> Tensor:
        return steps.permute(0, 2, 1, 3).flatten(2)


class Recurrent(nn.Module):
    def __init__(self, bidirectional: bool) -> None:
        super().__init__()
        self.lstm = nn.LSTM(WIDTH, WIDTH, bidirectional=bidirectional)

    def forward(self, features: Tensor) -> Tensor:
        # (passes, width, length) to (length, passes, width). A view would mix the passes.
        sequence, _ = self.lstm(features.permute(2, 0, 1))
        return sequence.permute(1, 2, 0)


class Transformer(nn.Module):
    def __init__(self, length: int) -> None:
        super().__init__()
        angles = torch.arange(length)[:, None] * 10_000 ** (-torch.arange(0, WIDTH, 2) / WIDTH)
        self.positions = nn.Buffer(torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1))
        self.encoder = nn.TransformerEncoderLayer(
            WIDTH, nhead=4, dim_feedforward=WIDTH * length, activation="gelu", batch_first=True
        )

    def forward(self, features: Tensor) -> Tensor:
        return self.encoder(features.permute(0, 2, 1) + self.positions).permute(0, 2, 1)


def _layers(recipe: str, channels: int, length: int) -> list[nn.Module]:
    if recipe == "paper-fcnn":
        size = channels * length
        return _fully_connected(size, *((2, 4) if channels == 1 else (3, 6)))
    if length < POOLING:
        raise DatasetError(f"{recipe} needs {POOLING // 2} frames a stance or more; use paper-fcnn")
    layers = _convolutional(channels)
    length //= POOLING
    if recipe == "paper-cbilstm":
        return [*layers, Recurrent(True), *_fully_connected(2 * WIDTH * length, 4, 16)]
    if recipe == "paper-clstm":
        layers.append(Recurrent(False))
    if recipe == "paper-ctnn":
        layers.append(Transformer(length))
    return [*layers, *_fully_connected(WIDTH * length, 3, 9)]


def _convolutional(channels: int) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for width, pooling in CONVOLUTIONS:
        convolution = nn.Conv1d(channels, width, kernel_size=3, padding=1)
        layers += [convolution, nn.BatchNorm1d(width), nn.ELU(), nn.AvgPool1d(pooling)]
        channels = width
    return layers


def _fully_connected(size: int, hidden_divisor: int, output_divisor: int) -> list[nn.Module]:
    hidden, output = size // hidden_divisor, size // output_divisor
    return [
        nn.Flatten(),
        nn.Linear(size, hidden),
        nn.BatchNorm1d(hidden),
        nn.ELU(),
        nn.Linear(hidden, output),
    ]
