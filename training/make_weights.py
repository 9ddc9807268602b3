"""Make one file of shipped weights, in all its stages.

    python training/make_weights.py CLEAN_OPEN base_grey FOLDER

Each stage starts from the one before, and a run that is stopped resumes. The colour, narrow and
wide weights start from the shipped grey ones, and the merger is trained in front of those.
"""

import math
import shutil
from functools import partial
from pathlib import Path

import train_base
import train_merger
import train_reader
import typer

from napari_gcbd import network

# The script, and each stage's steps and learning rate. A stage's number is its seed.
RECIPES = {
    "base_grey": (
        train_base.main,
        [(24_000, 0.006), (24_000, 0.003), (12_000, 0.0025), (3_000, 0.0012)],
    ),
    "base_colour": (
        partial(train_base.main, channels=3),
        [(9_000, 0.006), (2_500, 0.003), (3_500, 0.004), (9_000, 0.004), (1_500, 0.0012)],
    ),
    "narrow_grey": (partial(train_base.main, size="narrow"), [(12_000, 0.007)]),
    "wide_grey": (partial(train_base.main, size="wide"), [(10_000, 0.003)]),
    "base_merger": (
        train_merger.main,
        [(3_000, 0.008), (12_250, 0.008), (5_000, 0.003), (2_500, 0.002)],
    ),
    "reader": (train_reader.main, [(2_000, 0.01), (15_000, 0.008)]),
}


def main(clean_open: Path, name: str, folder: Path, share: float = 1.0) -> None:
    """Writes FOLDER/NAME.safetensors. A small --share of the steps tries the script."""
    if name not in RECIPES:
        raise typer.BadParameter(f"Choose one of {', '.join(RECIPES)}.")
    (train, stages), start = RECIPES[name], None
    if name in ("base_colour", "narrow_grey", "wide_grey"):
        start = Path(network.__file__).with_name("base_grey.safetensors")
    folder.mkdir(parents=True, exist_ok=True)
    for seed, (steps, rate) in enumerate(stages):
        output = folder / f"{name}_stage{seed}.safetensors"
        train(clean_open, output, steps=math.ceil(share * steps), start=start, rate=rate, seed=seed)
        start = output
    shutil.copy(start, folder / f"{name}.safetensors")


if __name__ == "__main__":
    typer.run(main)
