"""Speed against its targets, with the peers timed in the same run. Use an idle machine.

python benchmarks/speed.py                    # everything
python benchmarks/speed.py applying napari    # some of `speed_units.PARTS`, `speed_rows.ROWS`

The tables that are published have no targets.
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import tifffile
from data import FOLDER, header, row
from numpy.random import default_rng
from scipy import ndimage
from size import run_gcbd
from timing import all_cores

IMAGE = FOLDER / "pairs" / "fmd" / "noisy" / "Confocal_MICE_4.png"


def beside_peers(*arguments: str) -> None:
    """In a process of its own, since the libraries fix their threads when they are imported."""
    command = [sys.executable, Path(__file__).with_name("speed_rows.py"), *arguments]
    environment = all_cores() | {"PYTHONIOENCODING": "utf-8"}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, encoding="utf-8"
    ) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
    if process.returncode:
        sys.exit(process.returncode)


def _run(preset: str, image: Path = IMAGE) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        return run_gcbd("denoise", image, "-o", Path(folder, "out.tif"), "--preset", preset)


def _write_mosaic(path: Path) -> None:
    """In strips, since a child's peak memory is at least its parent's."""
    scene, rng = ndimage.zoom(iio.imread(IMAGE), 12_000 / 512, order=1), default_rng(0)
    strips = (np.uint16(rng.poisson(rows)).tobytes() for rows in np.split(scene, 100))
    tifffile.imwrite(path, strips, shape=scene.shape, dtype="u2", rowsperstrip=120)


def whole_process() -> None:
    """Time and peak memory of `gcbd denoise` on a small image and a large one (Linux, macOS)."""
    header("`gcbd denoise`", "Seconds", "Peak memory, GB")
    for preset in ("quick", "standard", "thorough"):
        seconds, memory = zip(*(_run(preset) for _ in range(3)), strict=True)
        row(f"512², `{preset}`", f"{statistics.median(seconds):.1f}", max(memory))
    with tempfile.TemporaryDirectory() as folder:
        _write_mosaic(mosaic := Path(folder, "in.tif"))
        seconds, memory = _run("standard", mosaic)
    row("12,000², `standard`", f"{seconds:.1f}", memory)


if __name__ == "__main__":
    beside_peers("--targets", *sys.argv[1:])
