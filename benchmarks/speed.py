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

from data import FOLDER, header, row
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


def _run(preset: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        return run_gcbd("denoise", IMAGE, "-o", Path(folder, "out.tif"), "--preset", preset)


def whole_process() -> None:
    """Time and peak memory of `gcbd denoise` on one 512² image (Linux, macOS)."""
    header("Preset", "Seconds (median)", "Peak memory, GB")
    for preset in ("quick", "standard", "thorough"):
        seconds, memory = zip(*(_run(preset) for _ in range(3)), strict=True)
        row(f"`{preset}`", f"{statistics.median(seconds):.1f}", max(memory))


if __name__ == "__main__":
    beside_peers("--targets", *sys.argv[1:])
