"""Train one file of shipped weights further, as in its last stage.

    python training/make_weights.py CLEAN_OPEN base_grey FOLDER

A run that is stopped resumes.
"""

import math
from functools import partial
from pathlib import Path

import train_base
import train_reader
import typer

from napari_gcbd.learning import network

# The script, its steps and its learning rate.
RECIPES = {
    "base_grey": (train_base.main, 2_000, 0.0006),
    "narrow_grey": (partial(train_base.main, size="narrow"), 3_200, 0.0012),
    "wide_grey": (partial(train_base.main, size="wide"), 9_000, 0.002),
    "base_colour": (partial(train_base.main, channels=3), 3_000, 0.0008),
    "reader": (train_reader.main, 19_500, 0.003),
}


def main(clean_open: Path, name: str, folder: Path, share: float = 1.0) -> None:
    """Writes FOLDER/NAME.safetensors. A small --share of the steps tries the script."""
    if name not in RECIPES:
        raise typer.BadParameter(f"Choose one of {', '.join(RECIPES)}.")
    train, steps, rate = RECIPES[name]
    start = Path(network.__file__).with_name(f"{name}.safetensors")
    folder.mkdir(parents=True, exist_ok=True)
    train(clean_open, folder / start.name, steps=math.ceil(share * steps), start=start, rate=rate)


if __name__ == "__main__":
    typer.run(main)
