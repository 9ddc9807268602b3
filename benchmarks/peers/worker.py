"""Run one peer inside its environment: worker.py PEER NOISY RESULT [NOISY RESULT ...].

It is told only where the noisy images are, so no peer can see a reference.
"""

import importlib
import json
import os
import sys
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from catalogue import PEERS


def cpu_seconds() -> float:
    """User and system time, with children's: wall time means little on a shared machine."""
    return sum(os.times()[:4])


def main(peer: str, *paths: str) -> None:
    module, function = PEERS[peer]["function"].split(".")
    denoise = getattr(importlib.import_module(f"methods.{module}"), function)
    while paths:
        source, target, *paths = paths
        noisy, target = iio.imread(source), Path(target)
        start = cpu_seconds()
        result = denoise(noisy)
        seconds = round(cpu_seconds() - start, 2)
        if result.shape != noisy.shape or not np.isfinite(result).all():
            raise SystemExit(f"{peer} gave a result of the wrong shape, or not finite: {source}")
        target.parent.mkdir(parents=True, exist_ok=True)
        np.save(target, result.astype(np.float32))
        # Written last, so that it marks a whole result.
        target.with_suffix(".json").write_text(json.dumps({"cpu_seconds": seconds}))
        print(f"{peer} {target.parent.name} {target.stem}: {seconds} s", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
