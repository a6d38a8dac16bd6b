"""The usual stack, which the training extra supplies through an entry point."""

from collections.abc import Sequence
from importlib.metadata import entry_points
from typing import Protocol

from treadid.gait.step import Step
from treadid.model.inputs import Floats32
from treadid.signals import Floats


class PlainStack(Protocol):
    def preprocess(self, stances: Sequence[Floats]) -> Floats:
        """Return (steps, 8, 300) from each stance's loads with their margins."""

    def decide(self, stances: Sequence[Floats]) -> int:
        """Return the nearest person's row, by the paper's network."""

    def decide_alike(self, steps: Sequence[Step]) -> int:
        """Return the nearest person's row, by treadid's own network and a plain product."""


def load_peer(rate_hz: float, templates: Floats32) -> PlainStack | None:
    """`templates` are the gallery's, a row a person."""
    try:
        return entry_points(group="treadid.bench")["peer"].load()(rate_hz, templates)
    except ModuleNotFoundError:
        return None
