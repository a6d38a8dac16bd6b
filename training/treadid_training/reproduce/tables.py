"""The report on a study: every finished cell, beside the paper's Tables 3, 4 and 5."""

import dataclasses
from collections import defaultdict
from pathlib import Path

import numpy as np

from treadid_training.figures import Figure, share_right
from treadid_training.measured import Measured
from treadid_training.methods import methods_of
from treadid_training.registry import PAPER_NETWORKS
from treadid_training.report.breakdowns import by_condition, by_person
from treadid_training.report.page import ReportTable, Value, write_report
from treadid_training.report.plots import plots_of
from treadid_training.reproduce import published
from treadid_training.reproduce.cell import MORE_PRIORS
from treadid_training.reproduce.grid import (
    BATCH_SIZES,
    SUBSETS,
    Cell,
    Experiment,
    subset_of,
)
from treadid_training.reproduce.results import Result
from treadid_training.reproduce.study import Study

PRIVATE = "Published on the private set"
SUBSET_LEGEND = "AS: all speeds. PS: preferred speed. AF: all footwear. SF: same footwear."
COMPARABLE = (
    "published figures are from ForceID A (184 people), or from the authors' private set "
    "(193 people, galleries of up to 29), with one prior and sessions days apart. "
    "They compare only with a run on ForceID A."
)
MOST_PLOTTED = 6

Row = dict[str, Value]


def write_study_report(study: Study, results: list[Result]) -> Path:
    main = [result for result in results if result.experiment.is_main]
    subset = (main or results)[0].experiment.subset
    plotted = [result for result in main or results if result.experiment.subset == subset]
    evaluations = [_evaluation(study, result) for result in plotted[:MOST_PLOTTED]]
    data = study.dataset.label
    note = f"{data}, 1 prior a person. {SUBSET_LEGEND}"
    tables = [
        ReportTable("table3", "Table 3: networks", note, [_table_3_row(result) for result in main]),
        ReportTable(
            "priors",
            "Accuracy by number of priors",
            f"{data}. The nearest prior decides.",
            _priors(main),
        ),
        dataclasses.replace(
            by_condition(evaluations, published.TABLE_4 if main and subset == SUBSETS[0] else {}),
            name="table4",
            title="Table 4: speed and footwear",
        ),
        ReportTable(
            "table5",
            "Table 5: single channels",
            f"{note} The paper pools its five networks.",
            _table_5(results),
        ),
        ReportTable("batch_sizes", "Accuracy by batch size", note, _batch_sizes(results)),
        by_person(evaluations),
    ]
    title = f"Duncanson et al. (2023) reproduced on {data}, seed {study.seed}"
    warnings = [*evaluations[0].warnings, COMPARABLE]
    methods = methods_of(evaluations[0], ", ".join(dict.fromkeys(e.name for e in evaluations)))
    return write_report(study.folder, title, warnings, methods, tables, plots_of(evaluations))


def _network_name(experiment: Experiment) -> str:
    capped = experiment.epochs != Experiment().epochs
    return PAPER_NETWORKS[experiment.recipe] + f" (at most {experiment.epochs} epochs)" * capped


def _setting(result: Result) -> Row:
    return {"Subset": result.experiment.subset, "Gallery": result.gallery_size}


def _evaluation(study: Study, result: Result) -> Measured:
    experiment = result.experiment
    outcomes = [study.load(Cell(experiment, fold)) for fold in result.tallies]
    name = _network_name(experiment)
    if not experiment.is_main:
        name += f", {experiment.channel}, batch {experiment.batch_size}"
    dataset = subset_of(study.dataset, experiment.subset)
    dataset = dataclasses.replace(dataset, name=f"{dataset.name} {experiment.subset}")
    folds = [outcome.trials[1] for outcome in outcomes]
    histories = [outcome.history for outcome in outcomes]
    return Measured(name, dataset, 1, folds, histories, seed=study.seed)


def _is_benchmark(experiment: Experiment) -> bool:
    return experiment == Experiment(epochs=experiment.epochs)


def _table_3_row(result: Result) -> Row:
    accuracy, f1 = published.TABLE_3[result.experiment.subset, result.experiment.recipe]
    return _setting(result) | {
        "Network": _network_name(result.experiment),
        "Epochs": result.epochs,
        "Accuracy": result.accuracy,
        "Macro F1": result.f1,
        "Published on ForceID A": published.PUBLIC if _is_benchmark(result.experiment) else None,
        PRIVATE: accuracy,
        "Published F1 on the private set": f1,
    }


def _priors(main: list[Result]) -> list[Row]:
    return [
        _setting(result)
        | {"Network": _network_name(result.experiment)}
        | {
            f"Priors: {priors or 'all'}": result.by_priors.get(priors)
            for priors in (1, *MORE_PRIORS)
        }
        | {f"{PRIVATE}: all": published.ALL_PRIORS if _is_benchmark(result.experiment) else None}
        for result in main
    ]


def _table_5(results: list[Result]) -> list[Row]:
    results = [result for result in results if result.experiment.batch_size == BATCH_SIZES[0]]
    # Only networks that were tried on a single channel, so that the rows pool the same ones.
    networks = dict.fromkeys(
        _network_name(r.experiment) for r in results if not r.experiment.is_main
    )
    groups: dict[tuple[str, str], dict[str, Result]] = defaultdict(dict)
    for result in results:
        if (name := _network_name(result.experiment)) in networks:
            groups[result.experiment.subset, result.experiment.channel][name] = result
    return [
        _setting(next(iter(group.values())))
        | {"Input": channel}
        | {name: group[name].accuracy if name in group else None for name in networks}
        | {"Pooled": _pooled(list(group.values())) if len(group) == len(networks) > 1 else None}
        | {PRIVATE: published.TABLE_5[subset, channel]}
        for (subset, channel), group in groups.items()
    ]


def _pooled(results: list[Result]) -> Figure:
    folds = defaultdict(list)
    for result in results:
        for fold, counts in result.tallies.items():
            folds[fold].append(counts)
    return share_right([np.sum(tallies, axis=0) for tallies in folds.values()])


def _batch_sizes(results: list[Result]) -> list[Row]:
    sizes = sorted({result.experiment.batch_size for result in results})
    if sizes == [BATCH_SIZES[0]]:
        return []
    rows: dict[Experiment, Row] = {}
    for result in results:
        experiment = result.experiment
        heading = _setting(result) | {
            "Network": _network_name(experiment),
            "Input": experiment.channel,
        }
        row = rows.setdefault(
            experiment._replace(batch_size=0), heading | {f"Batch {size}": None for size in sizes}
        )
        row[f"Batch {experiment.batch_size}"] = result.accuracy
    return list(rows.values())
