"""Cuts the power of a simulated disk during every kind of change to a gallery.

    make measure WHAT="power_cuts --cuts 10000"

testbed/power_cuts/ has the disk, the changes, and what must hold after each cut.
"""

import argparse
import logging
import tempfile
from collections import Counter
from pathlib import Path

from rich.progress import track

from testbed.power_cuts.trial import Trial

CUTS_A_HISTORY = 1000
MEMORY = "/dev/shm"  # the real disk's own syncs would take most of the time


def cut(cuts, first_seed):
    for seed, start in enumerate(range(0, cuts, CUTS_A_HISTORY), first_seed):
        with tempfile.TemporaryDirectory(dir=MEMORY) as folder:
            yield from Trial(Path(folder).resolve(), seed).cut(min(CUTS_A_HISTORY, cuts - start))


def main():
    # Every cut would otherwise log a migration.
    logging.getLogger("treadid.gallery.migrations.schema").disabled = True
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cuts", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    kinds = Counter(track(cut(arguments.cuts, arguments.seed), "Cutting", total=arguments.cuts))
    for kind, cuts in kinds.items():
        print(f"{kind}: {cuts:,} cuts")
    print(f"{kinds.total():,} power cuts: nothing acknowledged was lost, and nobody came back")


if __name__ == "__main__":
    main()
