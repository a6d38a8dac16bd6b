"""Times each research command on invented downloads, at a tenth of GaitRec's size and at all of it.

The full size takes about a quarter of an hour, and 4 GB of disk.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.downloads import SIZES, write_downloads
from benchmarks.reading import timed

FULL = SIZES["GaitRec"][1]


def commands(folder):
    downloads, dataset, run = folder / "downloads", folder / "gaitrec.npz", folder / "run"
    trained = ["--model", run / "model.onnx"]
    return {
        "train --report, from GaitRec": [
            "train",
            downloads / "GaitRec",
            "--out",
            run,
            "--report",
            run,
        ],
        "train --report, from all three": [
            "train",
            downloads,
            "--out",
            run / "all",
            "--report",
            run,
        ],
        "dataset": ["dataset", downloads / "GaitRec", "--out", dataset],
        "train --recipe linear": ["train", dataset, "--recipe", "linear", "--out", run / "linear"],
        "export": ["export", run, "--out", run / "again.onnx"],
        "embed": ["embed", dataset, "--out", folder / "embeddings.npz"],
        "evaluate": ["evaluate", dataset],
        "evaluate --against --report": [
            "evaluate",
            dataset,
            *trained,
            "--against",
            "shipped",
            "--report",
            run,
        ],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--passes", type=int, nargs="+", default=[FULL // 10, FULL])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for passes in options.passes:
        with tempfile.TemporaryDirectory() as folder:
            write_downloads(Path(folder, "downloads"), passes, seed=options.seed)
            for name, command in commands(Path(folder)).items():
                time_s, peak_mb = timed(*command)
                print(f"{passes:7,} passes, {name}: {time_s:.1f} s, {peak_mb:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
