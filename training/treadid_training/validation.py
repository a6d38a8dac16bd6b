"""Keep some training people aside, to stop on and to measure how alike strangers are."""

import numpy as np

from treadid.datasets.format import Dataset
from treadid.errors import DatasetError
from treadid_training.runs import Run

VALIDATION_SHARE = 1 / 6
FEWEST_A_SIDE = 2


def split_validation(dataset: Dataset, run: Run) -> tuple[Dataset, Dataset]:
    """Return the passes to fit and the passes to validate on. No one is in both."""
    people, passes = np.unique(dataset.person, return_counts=True)
    repeated = people[passes > 1]
    if len(repeated) < 2 * FEWEST_A_SIDE:
        raise DatasetError(
            f"too few people to train on: {len(repeated)} with two passes or more; "
            f"fitting and validating need {2 * FEWEST_A_SIDE}"
        )
    chosen = run.validation_people
    if chosen is None:
        count = max(FEWEST_A_SIDE, round(VALIDATION_SHARE * len(repeated)))
        chosen = np.random.default_rng(run.seed).permutation(repeated)[:count]
    aside = np.isin(dataset.person, chosen)
    return dataset.subset(~aside), dataset.subset(aside)
