"""The recipes by name, each with its module, and the settings that they take."""

import math
import numbers
from typing import NamedTuple

from treadid.errors import TreadidError

PAPER_NETWORKS = {
    "paper-fcnn": "FCNN",
    "paper-cnn": "CNN",
    "paper-clstm": "CLSTMNN",
    "paper-cbilstm": "C-Bi-LSTMNN",
    "paper-ctnn": "CTNN",
}
RECIPES = dict.fromkeys(PAPER_NETWORKS, "paper.recipe") | {"linear": "linear", "default": "default"}
OWN = "own"  # a researcher's network, which is trained as the paper's are
TWO_STEP_RECIPES = (*PAPER_NETWORKS, OWN)


class Setting(NamedTuple):
    help: str
    least: int | None = None  # of a whole number. Any other setting is a number above zero


SETTINGS = {
    "epochs": Setting("The most epochs to train for.", 1),
    "patience": Setting("Stop after this many epochs without a lower validation loss.", 1),
    "batch_size": Setting("Passes a batch; for `default`, steps.", 3),
    "learning_rate": Setting("The optimiser's step size."),
    "margin": Setting("The triplet loss's margin."),
    "shrinkage": Setting("In whitening, the share of the mean eigenvalue added to each."),
}


def checked(name: str, value: object) -> float:
    """Return a setting as a plain number. Raises TreadidError if it is out of range."""
    least = SETTINGS[name].least if name in SETTINGS else None
    if isinstance(value, numbers.Real) and 0 < (number := float(value)) < math.inf:
        if least is None:
            return number
        if number.is_integer() and number >= least:
            return int(number)
    wanted = "a number above zero" if least is None else f"a whole number from {least}"
    raise TreadidError(f"{name} is {value!r}; give {wanted}")
