"""The methods paragraph: what a reader of a paper needs to get the same figures."""

from importlib.metadata import version

from treadid.datasets.format import Dataset
from treadid.model.metadata import ModelInfo
from treadid.scoring.accuracy import PAPER_FOLD_SHARE, SMALLEST_FOLD
from treadid_training.evaluation.figures import RESAMPLES
from treadid_training.evaluation.folds import Split
from treadid_training.evaluation.results import SCORERS, Measured

_ORIGINS = {"plate": "the plate's centre", "foot": "each step's mean centre of pressure"}


def methods_of(evaluation: Measured, networks: str | None = None) -> str:
    """Describe an evaluation. `networks` replaces its name, in a report that covers several."""
    dataset = evaluation.dataset
    rows = "passes of two steps" if dataset.steps == 2 else "single steps"
    model = _model(evaluation, networks or evaluation.name)
    paired = feet = ""
    if evaluation.against:
        paired = " A difference's interval resamples the same people for both."
        model += f" {_model(evaluation.against, evaluation.against.name)}"
    enrolled = {None: "all the priors", 1: "one prior"}.get(
        evaluation.priors, f"{evaluation.priors} priors"
    )
    if evaluation.steps == 1:
        feet = " Each foot was searched alone, against priors of the same foot."
    return (
        f"Analysed with treadid {version('treadid')}, after Duncanson et al. (2023), "
        f"doi:10.3390/s23073392. The data ({dataset.label}) is {len(dataset):,} {rows} by "
        f"{len(dataset.people):,} people. {_curves(dataset)} {model} "
        f"A gallery held {enrolled} of each of up to {evaluation.gallery_size} people. "
        f"Split: {_split(evaluation.split, dataset)}; "
        f"no query shared a recording with its priors.{feet} "
        f"There were {evaluation.searches:,} searches. Figures are means over folds, with 95% "
        f"percentile intervals from {RESAMPLES:,} resamplings of the people queried.{paired}"
    )


def held_out_methods(info: ModelInfo) -> str:
    """Describe how `train --report` compared the model of `info` with the shipped one."""
    facts = info.trained_on
    return (
        f"Analysed with treadid {version('treadid')}. {PAPER_FOLD_SHARE:.0%} of each dataset's "
        f"people, and at least {SMALLEST_FOLD}, were held out (seed {facts['seed']}). "
        f"The new model ({info.recipe}) was trained on the rest of {facts['dataset']}: "
        f"{facts['passes']:,} passes by {facts['people']:,} people. "
        "Each dataset's held-out people form one gallery, with one "
        "prior each, and both models made the same searches with the door's scorer. For all "
        "queries, priors came from each person's first session. For another day, other shoes or "
        "another pace, priors had the value that most people have, and queries any other; the "
        "other two may then differ as well. No query shared a recording with its prior. Intervals "
        f"are 95% percentile intervals from {RESAMPLES:,} resamplings of the people queried, the "
        "same ones for both models."
    )


def _model(evaluation: Measured, name: str) -> str:
    folds, met = len(evaluation.folds), evaluation.people_trained_on
    galleries = "one gallery" if folds == 1 else f"{folds} galleries"
    tested = (
        f"The recipe ({name}) was trained afresh for each of {folds} folds, "
        "without the people of that fold"
        if evaluation.retrained
        else f"One model ({name}) was tested on {galleries}"
    )
    flattered = f" The model had been trained on {met} of these people." if met else ""
    scored = f"scored by {SCORERS[evaluation.scorer]}"
    return f"{tested} (seed {evaluation.seed}), and {scored}.{flattered}"


def _curves(dataset: Dataset) -> str:
    if chosen := dataset.preprocessing:
        filtering = (
            f"A stance was bounded by a vertical force threshold of {chosen.threshold_n:g} N, and "
            f"filtered forwards and backwards by a fourth-order Butterworth low-pass at "
            f"{chosen.cutoff_hz:g} Hz (or 0.4 of the sample rate, if lower)."
        )
    else:
        filtering = "The dataset does not state its filter or its stance threshold."
    origin = _ORIGINS.get(dataset.moments_about or "") if "Mx" in dataset.channels else None
    return (
        f"{filtering} Each stance has {dataset.frames} frames of {' '.join(dataset.channels)} "
        f"(forces in {dataset.unit}{f', moments about {origin}' if origin else ''})."
    )


def _split(split: Split, dataset: Dataset) -> str:
    if split.later:
        return "the earlier half of each person's recordings gave priors, and the rest queries"
    if split.across:
        return f"{split}, so that a query's {split.across} was never that of its priors"
    if dataset.session is None:
        return "each pass was a prior in turn, and the person's others were its queries"
    return (
        "priors came from each person's first session and queries from later ones, or from their "
        "other passes where no one in a fold had a second session"
    )
