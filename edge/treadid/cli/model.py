"""`treadid model`."""

from pathlib import Path

import click

from treadid.cli.options import home_option, json_option
from treadid.cli.output import print_json
from treadid.cli.recognition import open_recogniser, warn_of_model
from treadid.gallery.store import Store
from treadid.model.runtime import Model


@click.group()
def model() -> None:
    """Show or change the model that the gallery uses."""


@model.command()
@home_option
@json_option
def show(home: Path, as_json: bool) -> None:
    """Describe the model in use."""
    with Store.open(home) as store:
        _describe(store, as_json)


@model.command()
@click.argument("file", required=False, type=click.Path(readable=False, path_type=Path))
@click.option("--shipped", is_flag=True, help="Go back to the model that comes with treadid.")
@home_option
@json_option
def use(file: Path | None, shipped: bool, home: Path, as_json: bool) -> None:
    """Switch to the model in FILE. Nobody enrols again, and a failure changes nothing."""
    if bool(file) == shipped:
        raise click.UsageError("Give either a model's .onnx file or --shipped.")
    with open_recogniser(home) as recogniser:
        recogniser.use_model(file)
        _describe(recogniser.store, as_json)


def _describe(store: Store, as_json: bool) -> None:
    content = store.scoring.model()
    current = Model(content) if content else Model.shipped()
    inputs = current.info.inputs
    trained_on = dict(current.info.trained_on)
    trained_on.pop("fingerprints", None)  # long, and only for `evaluate` to read
    facts = {
        "recipe": current.info.recipe,
        "shipped": content is None,
        "adapted": any(person.enrolled_passes for person in store.people()),
        "channels": list(inputs.channels),
        "one_step": inputs.one_step,
        "bytes": len(current.content),
        "sha256": current.hash,
        "trained_on": trained_on,
    }
    warn_of_model(current)
    if as_json:
        print_json(facts)
        return
    for name, value in facts.items():
        click.echo(f"{name.replace('_', ' '):11} {_in_words(value)}")


def _in_words(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case list():
            return ", ".join(map(_in_words, value))
        case dict():
            return "; ".join(f"{name}: {_in_words(item)}" for name, item in value.items())
    return str(value)
