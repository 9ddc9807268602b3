"""Run a peer now, with the caller's threads, so that its time compares with one taken beside it."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from data import FOLDER

from .catalogue import PEERS
from .environments import HERE, ROOT, python_of


def run(peer: str, planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each plane denoised alone, and the seconds that each took, imports aside."""
    python = python_of(PEERS[peer]["environment"], ROOT)
    weights = {"DNCNN_WEIGHTS": str(FOLDER / "peers" / "dncnn_b_gray.npz")}
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "planes.npy"), Path(folder, "results.npz")
        np.save(source, planes)
        command = [python, HERE / "timer.py", peer, source, target]
        done = subprocess.run(command, env=os.environ | weights, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{PEERS[peer]['name']} failed:\n{done.stderr}")
        with np.load(target) as found:
            return found["results"], found["seconds"]
