"""Times `treadid identify` on long files, and `treadid dataset` on a large archive."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from testbed import writers
from testbed.harness import TREADID

RUNS = 5
WALK_EVERY_SAMPLES = 12_000
# The peak is asked of the kernel by a parent that is itself small, as a child inherits its peak.
TIMED = """import resource, subprocess, sys, time
start_s = time.monotonic()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.monotonic() - start_s, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"""


def timed(*arguments):
    """Return the seconds and the peak megabytes of the whole command."""
    command = [sys.executable, "-c", TIMED, *TREADID, *arguments]
    return tuple(map(float, subprocess.check_output(command).split()))


def loadtxt_s(path):
    start_s = time.monotonic()
    np.loadtxt(path, delimiter=",", skiprows=1)
    return time.monotonic() - start_s


def long_file(folder, writer, samples):
    walk = writers.walk()
    lap = np.resize(walk.loads[:100], (WALK_EVERY_SAMPLES, 2, 6))
    lap[: len(walk.loads)] = walk.loads
    path = writers.save(folder, writer(replace(walk, loads=np.resize(lap, (samples, 2, 6)))))
    is_text = path.suffix == ".csv"
    identify = ["identify", path, "--home", folder, "--json"]
    runs = [(*timed(*identify), loadtxt_s(path) if is_text else 1) for _ in range(RUNS)]
    time_s, peak_mb, _ = np.median(runs, axis=0)
    ratio = statistics.median(ours_s / peer_s for ours_s, _, peer_s in runs)
    return f"{time_s:.1f} s, {peak_mb:.0f} MB" + f", {ratio:.1f} times numpy.loadtxt" * is_text


def import_archive(folder):
    """30 people, 2 sessions, 10 trials: in each session one is truncated and one steps off."""
    for person, day, trial in np.ndindex(30, 2, 10):
        walker = writers.Walker(person)
        offset_m = (0, 0.3 * (trial == 8))
        walk = walker.walk(trial, day=day, offset_m=offset_m, rate_hz=writers.RATE_HZ)
        content = writers.c3d(walk)["walk.c3d"]
        path = folder / f"{person:02}" / f"day{day}" / f"{trial}.c3d"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content[:9000] if trial == 9 else content)
    flags = ["--pattern", "{person}/{session}/*.c3d", "--out", folder / "lab.npz", "--json"]
    start_s = time.monotonic()
    summary = json.loads(subprocess.check_output([*TREADID, "dataset", folder, *flags]))
    reasons = np.unique([left["reason"] for left in summary["excluded"]], return_counts=True)
    tally = ", ".join(f"{count} {reason}" for reason, count in zip(*reasons, strict=True))
    return f"{summary['passes']} passes, {tally}, {time.monotonic() - start_s:.1f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, nargs="+", default=[200_000, 2_000_000])
    with tempfile.TemporaryDirectory() as folder:
        walk = writers.save(Path(folder), writers.c3d(writers.walk()))
        subprocess.check_output([*TREADID, "enroll", "Walker", walk, "--home", folder])
        for samples in parser.parse_args().samples:
            for writer in (writers.c3d, writers.table):
                cost = long_file(Path(folder), writer, samples)
                print(f"{writer.__name__:6}{samples:10,} samples: {cost}", flush=True)
    with tempfile.TemporaryDirectory() as archive:
        print("600 files:", import_archive(Path(archive)))


if __name__ == "__main__":
    main()
