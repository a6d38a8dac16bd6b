"""The report on one model or recipe, or on two that made the same searches."""

from collections.abc import Sequence
from pathlib import Path

from treadid_training.measured import Measured
from treadid_training.methods import methods_of
from treadid_training.report.breakdowns import (
    PAIRED,
    by_condition,
    by_label,
    by_person,
    figure_rows,
)
from treadid_training.report.page import ReportTable, Value, write_report
from treadid_training.report.plots import plots_of

LEGEND = (
    "rank1: the best candidate is right. eer: the equal error rate. named_at_fpir_1: the right "
    "name is given, at the threshold that names 1% of strangers."
)


def write_evaluation_report(evaluation: Measured, folder: Path, by: Sequence[str] = ()) -> Path:
    setting: dict[str, Value] = {
        "Data": evaluation.dataset.name,
        "Gallery": evaluation.gallery_size,
        "Priors": evaluation.priors or "all",
        "Steps": evaluation.steps,
    }
    rows = [setting | row for row in figure_rows(evaluation, evaluation.name)]
    note = f"{evaluation.conditions}. {LEGEND}" + f" {PAIRED}" * bool(evaluation.against)
    summary = ReportTable("accuracy", "Accuracy", note, rows)
    tables = [
        summary,
        *(by_label(evaluation, label) for label in by),
        by_condition([evaluation]),
        by_person([evaluation]),
    ]
    names = " against ".join(one.name for one in evaluation.both)
    title = f"Evaluation of {names} on {evaluation.dataset.name}"
    return write_report(
        folder,
        title,
        evaluation.warnings,
        methods_of(evaluation),
        tables,
        plots_of(evaluation.both),
    )
