"""Small made-up datasets: a curve of their own for each person, plus noise. For plumbing only."""

import csv

import numpy as np

from treadid.datasets.format import Dataset


def cohort(people=12, passes=4, channels=("Fx", "Fz"), frames=12, noise=0.6, seed=0, **columns):
    """Each column is given for one person's passes, and repeated for everyone."""
    random = np.random.default_rng(seed)
    own = random.normal(size=(people, 1, 2, len(channels), frames))
    curves = own + noise * random.normal(size=(people, passes, *own.shape[2:]))
    return Dataset(
        curves=(400 + 50 * curves).reshape(-1, *own.shape[2:]),
        channels=channels,
        person=np.repeat([f"p{number:03}" for number in range(people)], passes),
        simulated=True,
        **{name: np.tile(values, people) for name, values in columns.items()},
    )


def saved(dataset, folder, name="cohort"):
    dataset.save(folder / f"{name}.npz")
    return folder / f"{name}.npz"


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def refusal(result):
    """Return the one line of a command that could not do its job."""
    assert result.exit_code == 1, result.output
    assert not result.stdout
    return result.stderr.splitlines()[-1]
