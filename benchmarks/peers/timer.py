"""Time one peer by the clock, inside its environment: timer.py PEER PLANES.npy RESULTS.npz."""

import importlib
import sys
import time

import numpy as np
from catalogue import PEERS


def main(peer: str, source: str, target: str) -> None:
    module, function = PEERS[peer]["function"].split(".")
    denoise = getattr(importlib.import_module(f"methods.{module}"), function)
    results, seconds = [], []
    for plane in np.load(source):
        start = time.perf_counter()
        results.append(denoise(plane))
        seconds.append(time.perf_counter() - start)
    np.savez(target, results=results, seconds=seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
