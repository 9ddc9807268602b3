"""Cut the shipped clean patches from the open images.

python training/make_patches.py CLEAN_OPEN src/napari_gcbd/denoiser/assets/patches.png
"""

from pathlib import Path

import imageio.v3 as iio
import numpy as np
import typer
from clean_images import micrographs, photographs, random_crop

from napari_gcbd.denoiser.content import PATCH


def main(clean_open: Path, output: Path) -> None:
    rng, patches = np.random.default_rng(0), []
    for images, count in ((photographs(clean_open, 3), 170), (micrographs(clean_open, 3), 30)):
        crops = (random_crop(rng, images, PATCH) for _ in range(3 * count))
        patches += [crop for crop in crops if crop.std((1, 2)).mean() > 0.03][:count]
    strip = np.concatenate(patches, axis=1).transpose(1, 2, 0)
    iio.imwrite(output, np.rint(strip.clip(0, 1) * 255).astype(np.uint8), optimize=True)


if __name__ == "__main__":
    typer.run(main)
