"""Peak memory and time of `gcbd apply`, disk to disk, on a stack and on a tenth of it.

    python benchmarks/size.py --gigabytes 8 --folder /big/disk

The folder needs room for up to three times the size: a uint16 input and a float32 output.
It needs Linux or macOS, which report a child's peak memory.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import dask.array as da
import numpy as np

import napari_gcbd as gcbd
from napari_gcbd.samples import microscopy_stack

MOST_GIGABYTES, MOST_RATIO = 2, 11


def run_gcbd(*arguments: object) -> tuple[float, float]:
    """Seconds, and peak resident memory in GB."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "napari_gcbd", *map(str, arguments)])
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"gcbd ended with status {process.returncode}.")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e9


def measure(
    model: Path, loop: np.ndarray, frames: int, options: argparse.Namespace
) -> tuple[float, float]:
    stack = da.concatenate([da.from_array(loop, (1, -1, -1))] * -(-frames // len(loop)))[:frames]
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        source, out = Path(folder, f"in{options.suffix}"), Path(folder, f"out{options.suffix}")
        gcbd.write(source, gcbd.Image(stack, "TYX"))
        seconds, peak = run_gcbd("apply", model, source, "-o", out, "--device", options.device)
        if not gcbd.read(out, lazy=True)[0].data[-1].std() < loop[(frames - 1) % len(loop)].std():
            sys.exit("The last plane was not denoised.")
    print(
        f"{stack.nbytes / 1e9:.3f} GB {stack.shape}: {seconds:.0f} s with start-up, "
        f"{stack.size / seconds / 1e6:.2f} million pixels/s, peak memory {peak:.2f} GB",
        flush=True,
    )
    return seconds, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gigabytes", type=float, default=8, help="of the larger input")
    parser.add_argument("--side", type=int, default=2048, help="of a plane, in pixels")
    parser.add_argument("--dtype", default="uint16", help="of the input")
    parser.add_argument("--suffix", default=".tif", help="the format of input and output")
    parser.add_argument("--folder", type=Path, default=Path(), help="for the scratch files")
    parser.add_argument("--model", type=Path, help="left out, one is fitted with preset quick")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()

    frames = microscopy_stack(frames=8)  # each with its own noise, so that the planes borrow
    repeats = -(-options.side // frames.shape[1])
    loop = np.tile(frames, (repeats, repeats))[:, : options.side, : options.side]
    loop = loop.astype(options.dtype)
    tenth = max(1, round(options.gigabytes * 1e9 / loop[0].nbytes / 10))
    with tempfile.TemporaryDirectory() as folder:
        model = options.model or Path(folder, "model.gcbd")
        if options.model is None:
            gcbd.write(Path(folder, "frame.tif"), gcbd.Image(frames[0], "YX"))
            run_gcbd("fit", Path(folder, "frame.tif"), "-o", model, "--preset", "quick")
        short, _ = measure(model, loop, tenth, options)
        long, peak = measure(model, loop, 10 * tenth, options)
    print(f"Ten times the pixels took {long / short:.2f} times as long.")
    if peak > MOST_GIGABYTES or long / short > MOST_RATIO:
        sys.exit(f"That is past the targets: {MOST_GIGABYTES} GB, and {MOST_RATIO} times.")


if __name__ == "__main__":
    main()
