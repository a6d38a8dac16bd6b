"""`treadid evaluate`"""

from typing import TYPE_CHECKING, Any, Literal

import click

from treadid.cli.options import json_option
from treadid.cli.output import note, print_json, print_table
from treadid_training.cli import options
from treadid_training.recipes import RECIPES, SETTINGS

if TYPE_CHECKING:
    from treadid_training.figures import Figure
    from treadid_training.measured import Measured
    from treadid_training.results import Evaluation


def parse_priors(ctx: click.Context, _: click.Parameter, text: str) -> int | Literal["all"]:
    if text.lower() == "all":
        return "all"
    if not text.isdecimal() or int(text) < 1:
        raise click.BadParameter("give a number from 1, or 'all'.", ctx)
    return int(text)


@click.command()
@options.dataset_argument
@click.option(
    "--model",
    type=options.FILE,
    help="An ONNX model, or embeddings as .npy or .npz.  [default: the shipped model]",
)
@click.option("--recipe", type=click.Choice(list(RECIPES)), help="Train this afresh for each fold.")
@click.option(
    "--against",
    metavar="FILE|RECIPE|shipped",
    help="Make the same searches with this too, and give the difference.",
)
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
@click.option(
    "--scorer",
    type=click.Choice(["door", "paper"]),
    help="The door's, or the paper's L2 distance.  [default: door, for treadid's models]",
)
@click.option("--int8", is_flag=True, help="With --recipe: test each fold's int8 export.")
@click.option("--folds", type=options.FILE, help="Write each person's fold to this CSV file.")
@click.option("--predictions", type=options.FILE, help="Write every search to this CSV file.")
@click.option(
    "--report", type=options.FOLDER, help="Write report.html and its CSV files to this folder."
)
@options.where_option
@options.channels_option
@options.seed_option
@options.device_option
@options.settings_options
@json_option
def evaluate(as_json: bool, **keywords: Any) -> None:
    """Measure a model, or a recipe, on people that it was not trained on."""
    if keywords["model"] and keywords["recipe"]:
        raise click.UsageError("give --model or --recipe, not both.")
    trains = keywords["recipe"] or keywords["against"] in RECIPES
    if not trains and any(keywords[name] for name in (*SETTINGS, "int8")):
        raise click.UsageError("training settings and --int8 need --recipe.")

    from treadid_training import api

    evaluation = api.evaluate(**keywords)
    for warning in evaluation.warnings:
        note(f"Warning: {warning}")
    if as_json:
        print_json(_line(evaluation))
    else:
        _print(evaluation)
    options.note_report(keywords["report"])


def _print(evaluation: "Evaluation") -> None:
    click.echo(evaluation.heading)
    _print_tables(evaluation)
    for label in evaluation.breakdowns:
        for part in evaluation.by(label).values():
            click.echo(f"\nQueries of {part.name}")
            _print_tables(part)


def _print_tables(measured: "Measured") -> None:
    from treadid_training.figures import span

    for heading, figures in measured.tables().items():
        if heading:
            click.echo(f"\n{heading}")
        rows = [
            (name, f"{f.mean:z.1f}", span(f.interval), span(f.range), f.searches)
            for name, f in figures.items()
        ]
        print_table(("percent", "mean", "95% interval", "range over folds", "searches"), rows)


def _line(evaluation: "Evaluation") -> dict[str, Any]:
    return figures_json(evaluation) | {
        "gallery_size": evaluation.gallery_size,
        "priors": evaluation.priors or "all",
        "steps": evaluation.steps,
        "dataset": evaluation.dataset.name,
        "simulated": evaluation.dataset.simulated,
        "by": {
            label: {value: figures_json(part) for value, part in evaluation.by(label).items()}
            for label in evaluation.breakdowns
        },
        "methods": evaluation.methods,
    }


def figures_json(measured: "Measured") -> dict[str, Any]:
    line = _figures(measured.figures) | {
        "searches": measured.searches,
        "scorer": measured.scorer,
        "people_trained_on": measured.people_trained_on,
    }
    if other := measured.against:
        line["against"] = {"name": other.name} | figures_json(other)
        line["differences"] = _figures(measured.differences)
    return line


def _figures(figures: dict[str, "Figure"]) -> dict[str, Any]:
    return {name: figure.mean for name, figure in figures.items()} | {
        "intervals": {name: figure.interval for name, figure in figures.items()},
        "folds": {name: figure.folds for name, figure in figures.items()},
    }
