"""Time and peak memory of `gcbd denoise` on one 512² image, as a whole process (Linux, macOS).

python benchmarks/speed.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import typer
from data import FOLDER, header, row

IMAGE = FOLDER / "pairs" / "fmd" / "noisy" / "Confocal_MICE_4.png"


def run(preset: str) -> tuple[float, float]:
    """Seconds and GB."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(sys.executable).with_name("gcbd")
        command = [program, "denoise", IMAGE, "-o", Path(folder, "out.tif"), "--preset", preset]
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"This failed: {' '.join(map(str, command))}")
        unit = 1 if sys.platform == "darwin" else 1024
        return time.perf_counter() - began, usage.ru_maxrss * unit / 1e9


def main(runs: int = 3) -> None:
    header("Preset", "Seconds (median)", "Peak memory, GB")
    for preset in ("quick", "standard"):
        seconds, memory = zip(*(run(preset) for _ in range(runs)), strict=True)
        row(f"`{preset}`", f"{statistics.median(seconds):.1f}", max(memory))


if __name__ == "__main__":
    typer.run(main)
