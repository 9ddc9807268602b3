"""Run the peer denoisers, building their environments if need be. Finished images are skipped.

python benchmarks/peers/run.py                           # the plan below
python benchmarks/peers/run.py --peer nlm --set cc15     # something outside it

Each result goes to benchmarks/results/images/PEER/SET/NAME.npy, with its CPU time in NAME.json.
"""

import argparse
import os
import subprocess
from pathlib import Path

from catalogue import INSTRUMENTS, PEERS
from environments import ROOT, python_of

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parents[1]
RESULTS = HERE.parent / "results" / "images"
DATA = Path(os.environ.get("GCBD_DATA", REPOSITORY.parent / "shared" / "data"))
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")} | {
    "LOKY_MAX_CPU_COUNT": "1",
    "CUDA_VISIBLE_DEVICES": "",
}

# Aydin is left out: its calibration barely filtered eb3 (23.6 dB, from 22.5), for reasons not
# found, so a figure from it would not be a fair one.
FAST = ("bm3d", "bm3d_vst", "nlm", "tv", "dncnn")
# (peer, set, pattern of image names)
PLAN = [
    *((peer, name, "*") for name in ("eb3", "cafos") for peer in (*FAST, "n2v")),
    *((peer, "fmd", "*_4") for peer in (*FAST, "n2v")),
    *((peer, "cc15", "*") for peer in ("bm3d_vst", "dncnn")),
    *(("bm3d_vst", name, "*") for name in INSTRUMENTS),
    ("aydin", "eb3", "*"),  # it takes seven minutes for each 512²
]


def run(peer: str, name: str, pattern: str, environments: Path) -> None:
    folder = DATA / "pairs" / name / "noisy"
    if not (sources := sorted(folder.glob(f"{pattern}.*"))):
        raise SystemExit(f"No {pattern} in {folder}. Is GCBD_DATA the folder of public test data?")
    paths = []
    for source in sources:
        target = RESULTS / peer / name / f"{source.stem}.npy"
        if not (target.exists() and target.with_suffix(".json").exists()):
            paths += [source, target]
    if paths:
        python = python_of(PEERS[peer]["environment"], environments)
        weights = {"DNCNN_WEIGHTS": str(DATA / "peers" / "dncnn_b_gray.npz")}
        command = [python, HERE / "worker.py", peer, *paths]
        subprocess.run(command, env=os.environ | ONE_THREAD | weights, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--peer", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument(
        "--set",
        nargs="+",
        choices=["fmd", "cc15", "cafos", "eb3", *INSTRUMENTS],
        help="in place of the plan",
    )
    parser.add_argument("--images", default="*", help="with --set, a pattern such as '*_4'")
    parser.add_argument(
        "--environments",
        type=Path,
        default=ROOT,
        help="where they are kept (default: $GCBD_PEERS_ENV, or .venv-peers)",
    )
    options = parser.parse_args()
    chosen = [(peer, name, options.images) for name in options.set or () for peer in PEERS]
    for peer, name, pattern in chosen or PLAN:
        if peer in options.peer:
            run(peer, name, pattern, options.environments)


if __name__ == "__main__":
    main()
