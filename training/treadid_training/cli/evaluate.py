"""`treadid evaluate`"""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from treadid.cli.options import json_option
from treadid.cli.output import note, print_json, print_table
from treadid.cli.read_options import refuse_overwriting
from treadid_training.cli import options
from treadid_training.recipes import RECIPES

if TYPE_CHECKING:
    from treadid_training.api import Evaluation


def parse_priors(ctx: click.Context, _: click.Parameter, text: str) -> int | Literal["all"]:
    if text.lower() == "all":
        return "all"
    if not text.isdecimal() or int(text) < 1:
        raise click.BadParameter("give a number from 1, or 'all'.", ctx)
    return int(text)


@click.command()
@options.dataset_argument
@options.model_option
@click.option("--recipe", type=click.Choice(list(RECIPES)), help="Train this afresh for each fold.")
@click.option(
    "--across", metavar="LABEL", help="Never let a query share this label with its priors."
)
@click.option("--enrol", metavar="VALUE", help="With --across: take priors of this value only.")
@click.option("--query", metavar="VALUE", help="With --across: take queries of this value only.")
@click.option("--later", is_flag=True, help="Enrol from earlier walks, and query with later ones.")
@click.option(
    "--by", metavar="LABEL", multiple=True, help="Add the figures for each of its values."
)
@click.option(
    "--priors",
    metavar="N|all",
    default="1",
    show_default=True,
    callback=parse_priors,
    help="Passes of each person in the gallery.",
)
@click.option("--one-step", is_flag=True, help="Identify from each foot alone.")
@click.option("--int8", is_flag=True, help="With --recipe: test each fold's int8 export.")
@click.option("--folds", type=options.FILE, help="Write each person's fold to this CSV file.")
@click.option("--predictions", type=options.FILE, help="Write every search to this CSV file.")
@click.option(
    "--report", type=options.FOLDER, help="Write report.html and its CSV files to this folder."
)
@options.channels_option
@options.seed_option
@options.device_option
@options.settings_options
@json_option
def evaluate(
    dataset_path: Path,
    model_path: Path | None,
    recipe: str | None,
    across: str | None,
    enrol: str | None,
    query: str | None,
    later: bool,
    by: tuple[str, ...],
    priors: int | Literal["all"],
    one_step: bool,
    int8: bool,
    folds: Path | None,
    predictions: Path | None,
    report: Path | None,
    channels: tuple[str, ...],
    seed: int,
    device: str,
    settings: dict[str, float],
    as_json: bool,
) -> None:
    """Measure a model, or a recipe, on people that it was not trained on."""
    if model_path and recipe:
        raise click.UsageError("give --model or --recipe, not both.")
    if not recipe and (settings or int8):
        raise click.UsageError("training settings and --int8 need --recipe.")
    refuse_overwriting([folds, predictions], [dataset_path, model_path])

    from treadid.datasets.format import load_dataset
    from treadid.tables import write_csv
    from treadid_training import api

    dataset = load_dataset(dataset_path)
    for label in by:
        dataset.values_of(label)  # a wrong label is refused before hours of training
    evaluation = api.evaluate(
        dataset,
        model_path,
        recipe=recipe,
        across=across,
        enrol=enrol,
        query=query,
        later=later,
        priors=priors,
        one_step=one_step,
        channels=channels,
        int8=int8,
        seed=seed,
        device=device,
        settings=settings,
    )
    for warning in evaluation.warnings:
        note(f"Warning: {warning}")
    if as_json:
        print_json(_line(evaluation, by))
    else:
        _print(evaluation, by)
    if folds:
        people = [
            (name, fold) for fold, trials in enumerate(evaluation.folds) for name in trials.people
        ]
        write_csv(folds, ("person", "fold"), people)
    if predictions:
        evaluation.save_predictions(predictions)
    if report:
        note(f"Wrote {evaluation.save_report(report, by)}")


def _print(evaluation: "Evaluation", by: tuple[str, ...]) -> None:
    from treadid_training.figures import span

    click.echo(f"{evaluation.name} on {evaluation.conditions}")
    for part in [evaluation, *(part for label in by for part in evaluation.by(label).values())]:
        if part is not evaluation:
            click.echo(f"\nQueries of {part.name}")
        rows = [
            (name, f"{f.mean:.1f}", span(f.interval), span(f.range), f.searches)
            for name, f in part.figures.items()
        ]
        print_table(("percent", "mean", "95% interval", "range over folds", "searches"), rows)


def _line(evaluation: "Evaluation", by: tuple[str, ...]) -> dict[str, Any]:
    return _figures(evaluation) | {
        "gallery_size": evaluation.gallery_size,
        "priors": evaluation.priors or "all",
        "steps": evaluation.steps,
        "dataset": evaluation.dataset.name,
        "simulated": evaluation.dataset.simulated,
        "people_trained_on": evaluation.people_trained_on,
        "by": {
            label: {value: _figures(part) for value, part in evaluation.by(label).items()}
            for label in by
        },
        "methods": evaluation.methods,
    }


def _figures(evaluation: "Evaluation") -> dict[str, Any]:
    figures = evaluation.figures
    return {name: figure.mean for name, figure in figures.items()} | {
        "searches": evaluation.searches,
        "intervals": {name: figure.interval for name, figure in figures.items()},
        "folds": {name: figure.folds for name, figure in figures.items()},
    }
