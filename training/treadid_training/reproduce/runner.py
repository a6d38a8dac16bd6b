"""Trains and tests cells, here or on a Dask cluster, and keeps each result as it arrives."""

import contextlib
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from functools import partial
from pathlib import Path

from treadid.datasets.format import Dataset
from treadid.errors import DatasetError, TreadidError
from treadid.scoring.accuracy import Trials, nearest_enrolled
from treadid_training.evaluation.folds import make_folds
from treadid_training.progress import Progress, prefixed
from treadid_training.recipes.interface import Run
from treadid_training.reproduce.estimate import in_words
from treadid_training.reproduce.grid import Cell
from treadid_training.reproduce.study import MORE_ENROLLED, CellResult, Study

CONNECT_TIMEOUT_S = 10
# torch has one random generator a process, so a Dask worker's threads must take turns.
_ONE_AT_A_TIME = threading.Lock()


def run_cells(
    study: Study, estimates_s: dict[Cell, float], device: str, scheduler: str | None, show: Progress
) -> None:
    """Run the cells in `estimates_s`, and correct the estimated time by how long they take."""
    left_s = dict(estimates_s)
    started_s = finished_at_s = time.monotonic()
    correction = 1.0  # how long the finished cells took, over how long they were estimated to take

    def report(doing: str) -> None:
        remaining_s = correction * sum(left_s.values()) - (time.monotonic() - finished_at_s)
        time_left = f"about {in_words(remaining_s)} left" if remaining_s > 0 else "nearly done"
        show(f"{len(estimates_s) - len(left_s)} of {len(estimates_s)} runs, {time_left}; {doing}")

    cells = list(estimates_s)
    if scheduler:
        results = _on_cluster(study, cells, device, scheduler, report)
    else:
        results = _here(study, cells, device, report)
    done_s = 0.0
    for cell, result in results:
        study.save(cell, result)
        done_s += left_s.pop(cell)
        finished_at_s = time.monotonic()
        correction = (finished_at_s - started_s) / done_s
        report(f"finished {cell.name}")


def run_cell(
    cell: Cell,
    dataset: Dataset,
    seed: int,
    device: str,
    checkpoint: Path | None = None,
    progress: Progress = lambda text: None,
) -> CellResult:
    """Train one cell's network, and search its fold by the paper's rule."""
    fold = make_folds(cell.experiment.data(dataset), seed)[cell.fold]
    settings = {"batch_size": cell.experiment.batch_size, "epochs": cell.experiment.epochs}
    run = Run(cell.experiment.recipe, seed, device, settings, progress=progress)
    with _ONE_AT_A_TIME:
        trained = fold.train(run, checkpoint).trained
    embeddings = trained.embed(fold.test)
    trials: dict[int | None, Trials] = {1: fold.search(embeddings, nearest_enrolled, 1)}
    for enrolled in MORE_ENROLLED if cell.experiment.is_main else ():
        with contextlib.suppress(DatasetError):  # not everyone has that many passes
            trials[enrolled] = fold.search(embeddings, nearest_enrolled, enrolled)
    return CellResult(trials, trained.history)


def _here(
    study: Study, cells: list[Cell], device: str, show: Progress
) -> Iterator[tuple[Cell, CellResult]]:
    for cell in cells:
        progress = prefixed(show, cell.name)
        path = study.checkpoint_path(cell)
        yield cell, run_cell(cell, study.dataset, study.seed, device, path, progress)


def _on_cluster(
    study: Study, cells: list[Cell], device: str, scheduler: str, show: Progress
) -> Iterator[tuple[Cell, CellResult]]:
    """Run on Dask workers. They need treadid, but no shared folder: Dask carries the data."""
    from distributed import Client, KilledWorker, as_completed

    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise TreadidError(
            f"no Dask scheduler answers at {scheduler}; start one with `dask scheduler`"
        ) from error
    with client:
        show("waiting for a worker")
        client.wait_for_workers(1)
        try:
            dataset = client.scatter(study.dataset, broadcast=True, hash=False)
            running = {
                client.submit(
                    partial(run_cell, cell), dataset, study.seed, device, pure=False
                ): cell
                for cell in cells
            }
            show("running on the cluster")
            for future in as_completed(running):
                yield running.pop(future), future.result()
        except (KilledWorker, CancelledError, OSError) as error:
            raise TreadidError(
                f"the cluster lost a run ({type(error).__name__}); "
                "check its workers, then run this again to resume"
            ) from error
