"""Make one file of shipped weights, in all its stages.

    python training/make_weights.py CLEAN_OPEN base_grey FOLDER

Each stage starts from the one before, and a run that is stopped resumes. The denoisers go on from
the weights that are shipped.
"""

import math
import shutil
from functools import partial
from pathlib import Path

import train_base
import train_reader
import typer

from napari_gcbd import network

# The script, and each stage's steps and learning rate. A stage's number is its seed.
RECIPES = {
    "base_grey": (train_base.main, [(40_000, 0.0035)]),
    "base_colour": (partial(train_base.main, channels=3), [(14_000, 0.0025)]),
    "reader": (train_reader.main, [(2_000, 0.01), (15_000, 0.008)]),
}


def main(clean_open: Path, name: str, folder: Path, share: float = 1.0) -> None:
    """Writes FOLDER/NAME.safetensors. A small --share of the steps tries the script."""
    if name not in RECIPES:
        raise typer.BadParameter(f"Choose one of {', '.join(RECIPES)}.")
    (train, stages), start = RECIPES[name], None
    if name != "reader":
        start = Path(network.__file__).with_name(f"{name}.safetensors")
    folder.mkdir(parents=True, exist_ok=True)
    for seed, (steps, rate) in enumerate(stages):
        output = folder / f"{name}_stage{seed}.safetensors"
        train(clean_open, output, steps=math.ceil(share * steps), start=start, rate=rate, seed=seed)
        start = output
    shutil.copy(start, folder / f"{name}.safetensors")


if __name__ == "__main__":
    typer.run(main)
