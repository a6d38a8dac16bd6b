"""Run cells here or on a Dask cluster, keeping each result as it arrives."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from functools import partial

from treadid.errors import TreadidError
from treadid_training.reproduce.cell import Outcome, run_cell
from treadid_training.reproduce.estimate import in_words
from treadid_training.reproduce.grid import Cell
from treadid_training.reproduce.study import Study
from treadid_training.runs import prefixed

CONNECT_TIMEOUT_S = 10

Show = Callable[[str], None]


def run_cells(
    study: Study, estimates_s: dict[Cell, float], device: str, scheduler: str | None, show: Show
) -> None:
    """Run the cells that `estimates_s` lists. The time left follows their pace so far."""
    left_s = dict(estimates_s)
    started_s, pace = time.monotonic(), 1.0
    finished_at_s = started_s

    def report(doing: str) -> None:
        remaining_s = pace * sum(left_s.values()) - (time.monotonic() - finished_at_s)
        time_left = f"about {in_words(remaining_s)} left" if remaining_s > 0 else "nearly done"
        show(f"{len(estimates_s) - len(left_s)} of {len(estimates_s)} runs, {time_left}; {doing}")

    cells = list(estimates_s)
    if scheduler:
        outcomes = _on_cluster(study, cells, device, scheduler, report)
    else:
        outcomes = _here(study, cells, device, report)
    done_s = 0.0
    for cell, outcome in outcomes:
        study.save(cell, outcome)
        done_s += left_s.pop(cell)
        finished_at_s = time.monotonic()
        pace = (finished_at_s - started_s) / done_s
        report(f"finished {cell.name}")


def _here(
    study: Study, cells: list[Cell], device: str, show: Show
) -> Iterator[tuple[Cell, Outcome]]:
    for cell in cells:
        progress = prefixed(show, cell.name)
        path = study.checkpoint_path(cell)
        yield cell, run_cell(cell, study.dataset, study.seed, device, path, progress)


def _on_cluster(
    study: Study, cells: list[Cell], device: str, scheduler: str, show: Show
) -> Iterator[tuple[Cell, Outcome]]:
    """The workers need treadid, but no shared folder: data and results travel through Dask."""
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
