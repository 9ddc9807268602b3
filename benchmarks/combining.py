"""Frames made into one deep image: its quality, what it keeps, and the memory that it takes.

python benchmarks/combining.py [turned_subs] [totals_and_peaks] [real_halves] [memory]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from data import FOLDER, header, pairs, quiet, row, simulated, verdict
from scipy import ndimage
from skimage.feature import peak_local_max
from stored import BASE

import napari_gcbd as gcbd

SKY, READ_NOISE = 150, 6


def _denoised(image) -> np.ndarray:
    return gcbd.denoise(image, preset=BASE, verdict=False, progress=quiet)


class _Field:
    """Stars and galaxies that can be drawn at any turn and shift, with no resampling."""

    def __init__(self, rng, side: int) -> None:
        count = side * side // 250
        self.side, self.places = side, rng.uniform(-0.75, 0.75, (count, 2)) @ [side, side * 1j]
        self.middle = (side - 1) * (0.5 + 0.5j)
        self.sizes = np.where(rng.random(count) < 0.1, rng.uniform(2, 8, count), 0)
        self.fluxes = (60 * (1 + rng.pareto(0.9, count))).clip(max=50_000) * (1 + self.sizes)

    def at(self, angle: float = 0, shift: complex = 0) -> np.ndarray:
        return self.places * np.exp(1j * angle) + shift + self.middle

    def light(self, angle: float = 0, shift: complex = 0, seeing: float = 1.4) -> np.ndarray:
        at, widths = self.at(angle, shift), np.hypot(self.sizes, seeing)[:, None]
        rows, columns = (
            np.exp(-0.5 * ((np.arange(self.side) - x[:, None]) / widths) ** 2) / widths
            for x in (at.imag, at.real)
        )
        return (rows.T * self.fluxes / (2 * np.pi)) @ columns


def _exposed(rng, light: np.ndarray, count: int = 1) -> np.ndarray:
    """The mean of `count` exposures that lie exactly on each other."""
    noise = rng.normal(0, READ_NOISE * count**0.5, light.shape)
    return (rng.poisson(count * (light + SKY)) + noise) / count


def _with_rays(rng, frame: np.ndarray) -> np.ndarray:
    for _ in range(frame.size // 1500):
        track = rng.uniform(0, len(frame), (2, 1)) + rng.normal(0, 0.7, (2, 1)) * np.arange(4)
        frame[tuple(track.astype(int).clip(0, len(frame) - 1))] += rng.uniform(100, 3000, 4)
    return frame


def turned_subs(side: int = 384, count: int = 12) -> None:
    """Dithered, turning, with a meridian flip, cosmic rays and a satellite. Base weights."""
    header(
        *("Twelve subs; PSNR", "Combined", "Best blur", "Denoised", "One long exposure, denoised"),
        *("Stars' flux", "Target: within 2 dB and 2%"),
    )
    for name, scatter in ("Steady seeing", 0), ("Seeing that varies by 15%", 0.15):
        rng = np.random.default_rng(0)
        field, seeings = _Field(rng, side), 1.4 * np.exp(rng.normal(0, scatter, count))
        subs, (y, x), shared = [], np.indices((side, side)), np.ones((side, side), bool)
        for n, seeing in enumerate(seeings):
            angle, shift = 0.012 * n + np.pi * (n >= 7), bool(n) * complex(*rng.uniform(-8, 8, 2))
            subs.append(_with_rays(rng, _exposed(rng, field.light(angle, shift, seeing))))
            there = (x + 1j * y - field.middle) * np.exp(1j * angle) + shift
            shared &= np.maximum(abs(there.real), abs(there.imag)) < side / 2
        subs[3] += 200 * np.exp(-0.5 * ((y - 0.4 * x - 60) / 1.5) ** 2)
        light = np.mean([field.light(seeing=seeing) for seeing in seeings], axis=0)
        deep = gcbd.combine(subs, progress=quiet)
        result, long = _denoised(deep), _denoised(_exposed(rng, light, count))
        whole = simulated(name, deep.data, light + SKY)
        pair = whole._replace(mask=shared)
        ours, ideal = pair.psnr(result), pair.psnr(long)
        stars = field.at()[(field.fluxes > 500) & (field.sizes == 0)]
        discs = [disc for star in stars if (disc := abs(x + 1j * y - star) < 5).sum() > 70]
        flux = np.median([(result - SKY)[disc].sum() / light[disc].sum() for disc in discs])
        met = verdict(ours > ideal - 2 and abs(flux - 1) < 0.02)
        blurred = pair.psnr(pair.best_blur())
        row(name, pair.psnr(deep.data), blurred, ours, ideal, f"{flux:.1%}", met)
        rim = whole.psnr(deep.data), whole.psnr(whole.best_blur()), whole.psnr(result)
        row("The same, with the rim that few subs reach", *rim, whole.psnr(long), "", "")


def _real_frames(rng) -> dict[str, np.ndarray]:
    photons = tifffile.imread(FOLDER / "pairs/xray_rosat/unpaired/all_counts.tif")
    frames = {
        "`xray_rosat`, its photons dealt into 8": rng.multinomial(photons, [1 / 8] * 8).T,
        "`confocal_counts`": tifffile.imread(FOLDER / "pairs/confocal_counts/stack/cell_1.tif"),
    }
    for path in sorted((FOLDER / "unpaired/single_molecule").glob("*.tif")):
        frames[f"`single_molecule`, `{path.stem}`"] = tifffile.imread(path)
    for name in ("hst_wfpc2_hdfs", "jwst_f115w_1"):
        image = tifffile.imread(FOLDER / f"unpaired/hst_jwst/{name}.tif")
        noise = rng.normal(0, 2 * np.median(abs(np.diff(image))), (6, *image.shape))
        frames[f"`hst_jwst`, `{name}` under 6 noises"] = image + noise - noise.mean(0)
    return frames


def totals_and_peaks() -> None:
    """Against the plain mean of frames that hold no cosmic rays. Peaks are its 30 highest."""
    header("Frames", "Registering", "Total", "Peaks", "The worst peak", "Target: within 1%")
    for name, stack in _real_frames(np.random.default_rng(0)).items():
        plain = stack.mean(0)
        sky = np.median(plain)
        at = tuple(peak_local_max(ndimage.gaussian_filter(plain, 1), 3, num_peaks=30).T)
        for register in False, True:
            try:
                deep = gcbd.combine(stack, "TYX", register=register, progress=quiet).data
            except gcbd.GCBDError:
                row(name, "refused", "", "", "", "")
                continue
            total = np.nansum(deep) / plain.sum() - 1
            heights = deep[at] - sky, plain[at] - sky
            peaks, each = np.divide(*np.sum(heights, axis=1)) - 1, np.divide(*heights) - 1
            cells = (f"{change:+.2%}" for change in (total, peaks, max(each, key=abs)))
            row(
                name,
                "on" if register else "off",
                *cells,
                verdict(max(abs(total), abs(peaks)) < 0.01),
            )


def real_halves() -> None:
    """The two halves of `colour_stack`, as they are and with the second one turned over."""
    header("`colour_stack`", "Flux of the core", "σ of the difference", "σ of half the plain one")
    (pair,) = pairs("colour_stack")
    plain, half = (pair.noisy + pair.reference) / 2, (pair.noisy - pair.reference) / 2
    bright = ndimage.gaussian_filter(plain.mean(-1), 3) > 50
    for name, second in ("As it is", pair.reference), ("Flipped", pair.reference[::-1, ::-1]):
        deep = gcbd.combine([pair.noisy, second], progress=quiet)
        sigmas = (1.48 * float(np.nanmedian(abs(d))) for d in (deep.source.difference, half))
        row(name, f"{deep.data[bright].sum() / plain[bright].sum():.1%}", *sigmas)


# Not `ru_maxrss`, which a child inherits from its parent.
_PEAK = """
import sys, time, napari_gcbd as gcbd
gcbd.combine([gcbd.read(path, lazy=True)[0] for path in sys.argv[1:]], progress=lambda _: None)
kilobytes = open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
print(int(kilobytes) * 1024 / 1e9, time.process_time())
"""


def memory(sizes=((4000, 5), (1024, 32), (512, 200), (4000, 200))) -> None:
    """From FITS files, on Linux. Five turned frames are given again and again."""
    header("Side", "Frames", "Peak memory, GB", "CPU seconds", "Target: under 2 GB")
    for side, count in sizes:
        rng = np.random.default_rng(0)
        field = _Field(rng, 512)
        field.side, field.places = side, field.places * side / 512
        field.middle *= side / 512
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{n}.fits") for n in range(5)]
            for n, path in enumerate(paths):
                frame = rng.normal(SKY, 13, (side, side)) + field.light(0.01 * n, 3.3 * n)
                gcbd.write(path, gcbd.Image(frame.astype(np.uint16), "YX"))
            command = [sys.executable, "-c", _PEAK, *(paths[n % 5] for n in range(count))]
            peak, seconds = map(float, subprocess.check_output(command).split())
        row(side, count, peak, round(seconds), verdict(peak < 2))


if __name__ == "__main__":
    for table in sys.argv[1:] or ("turned_subs", "totals_and_peaks", "real_halves", "memory"):
        globals()[table]()
