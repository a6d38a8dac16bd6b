"""`treadid bench`."""

from collections.abc import Iterator, Mapping
from typing import Any

import click

from treadid.bench.measures import measure
from treadid.cli.options import json_option
from treadid.cli.output import note, print_json, print_table


@click.command()
@click.option("--full", is_flag=True, help="Add the live delay and the idle cost: 4 minutes.")
@click.option(
    "--scale",
    type=click.FloatRange(0.01, 10),
    default=1,
    show_default=True,
    help="Multiply the gallery's size and the stream's length.",
)
@json_option
def bench(full: bool, scale: float, as_json: bool) -> None:
    """Time treadid on this machine, on simulated walks and one thread.

    With the train extra, the same work is timed with SciPy and torch beside it. A speed-up is the
    median of five runs, with their range.
    """
    figures = measure(scale, full, lambda doing: note(f"{doing}..."))
    if as_json:
        print_json(figures)
        return
    print_table(["Measure", "treadid", "Peer", "Speed-up"], _rows(figures))
    if figures["decision_peer_ms"] is None:
        note("To time SciPy and torch beside it, install the 'train' extra.")


def _rows(figures: Mapping[str, Any]) -> Iterator[list[str]]:
    def timed(label: str, name: str) -> list[str]:
        speedups = [figures.get(f"{name}{which}_speedup", 0) for which in ("", "_least", "_most")]
        speedup = "{:.1f}x ({:.1f} to {:.1f})".format(*speedups) if speedups[0] else ""
        times = [_duration(figures.get(f"{name}{whose}_ms")) for whose in ("", "_peer")]
        return [label.format_map(figures), *times, speedup]

    yield timed("Preprocess a pass", "preprocess")
    yield timed("Decide among {decision_people:,} people", "decision")
    yield timed("Refit to {decision_people:,} people", "refit")
    yield ["Bytes to steps", f"{figures['stream_times_real_time']:,.0f}x real time"]
    yield timed("treadid --help", "help")
    yield timed("treadid identify FILE", "identify")
    if "idle_memory_mb" in figures:
        yield timed("Foot lifts to decision, median", "latency_median")
        yield timed("  99th percentile", "latency_p99")
        yield ["Idle run", "{idle_cpu_percent:.1f}% of a core".format_map(figures)]
        yield ["  memory", "{idle_memory_mb:.0f} MB ({idle_growth_mb:+.1f})".format_map(figures)]


def _duration(ms: float | None) -> str:
    if ms is None:
        return ""
    if ms < 1:
        return f"{1000 * ms:.0f} µs"
    return f"{ms:.3g} ms" if ms < 100 else f"{ms / 1000:.2f} s"
