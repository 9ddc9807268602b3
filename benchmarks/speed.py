"""Time and peak memory of `gcbd denoise` on one 512² image, as a whole process (Linux, macOS)."""

import statistics
import tempfile
from pathlib import Path

from data import FOLDER, header, row
from size import run_gcbd

IMAGE = FOLDER / "pairs" / "fmd" / "noisy" / "Confocal_MICE_4.png"


def _run(preset: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        return run_gcbd("denoise", IMAGE, "-o", Path(folder, "out.tif"), "--preset", preset)


def whole_process() -> None:
    header("Preset", "Seconds (median)", "Peak memory, GB")
    for preset in ("quick", "standard"):
        seconds, memory = zip(*(_run(preset) for _ in range(3)), strict=True)
        row(f"`{preset}`", f"{statistics.median(seconds):.1f}", max(memory))
