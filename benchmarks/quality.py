"""Blind PSNR with default settings, as Markdown tables.

python benchmarks/quality.py fmd            # the twelve `_4` images; --all for the 48
python benchmarks/quality.py fmd cafos eb3 cc15 mixture gaussian paper
"""

from collections import defaultdict
from enum import StrEnum
from typing import Annotated

import data
import numpy as np
import typer
from data import header, quiet, row

import napari_gcbd as gcbd

BASE_WEIGHTS = gcbd.Recipe(gan_steps=0, tuning_steps=0)
SHORT_PAPER = gcbd.Paper(
    gan_steps=20, gan_batch=8, depth=8, filters=32, epochs=5, patches_per_epoch=1280, batch=8
)

Table = StrEnum("Table", "fmd cafos eb3 cc15 mixture gaussian paper")


def real_noise(name: str, pattern: str, preset: str) -> None:
    """Each image is fitted and denoised alone."""
    groups = defaultdict(list)
    for pair in data.pairs(name, pattern):
        base = gcbd.denoise(pair.noisy, preset=BASE_WEIGHTS, progress=quiet)
        result = gcbd.denoise(pair.noisy, preset=preset, progress=quiet)
        scores = [pair.psnr(image) for image in (pair.noisy, base, result)]
        groups[pair.name.rpartition("_")[0]].append([*scores, pair.ssim(result)])
    header(f"`{name}`", "Images", "Noisy", "Base weights", f"`{preset}`", "SSIM")
    if len(groups) > 1:
        groups["**Mean**"] = [scores for group in groups.values() for scores in group]
    for group, scores in groups.items():
        *psnr, ssim = np.mean(scores, axis=0)
        row(group, len(scores), *psnr, f"{ssim:.3f}")


def synthetic_noise(noise, strengths: tuple[int, ...], preset, every: int = 1) -> None:
    """As in the paper, the blocks come from other noisy images than those scored."""
    title = "`paper`, shortened" if preset is SHORT_PAPER else f"`{preset}`"
    header(f"BSD68, {noise.__name__}", "Images", "Noisy", "Base weights", title)
    for strength in strengths:
        others, tests = data.paper_protocol(noise, strength, every)
        models = [gcbd.fit(others, preset=p, progress=quiet) for p in (BASE_WEIGHTS, preset)]
        scores = [[t.psnr(t.noisy), *(t.psnr(m.apply(t.noisy)) for m in models)] for t in tests]
        row(strength, len(tests), *np.mean(scores, axis=0))


def main(
    tables: list[Table],
    preset: str = "standard",
    all_images: Annotated[bool, typer.Option("--all", help="All 48 fmd images.")] = False,
) -> None:
    for table in tables:
        if table == Table.paper:
            synthetic_noise(data.gaussian, (25,), SHORT_PAPER, every=6)
        elif table in (Table.mixture, Table.gaussian):
            synthetic_noise(getattr(data, table), (15, 25), preset)
        else:
            real_noise(table, "*_4.*" if table == Table.fmd and not all_images else "*", preset)


if __name__ == "__main__":
    typer.run(main)
