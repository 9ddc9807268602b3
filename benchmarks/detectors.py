"""What real detectors do, simulated on clean images of 0 to 255."""

import numpy as np
from data import FOLDER
from scipy import ndimage


def one_photon(rng, clean):
    """About one photon in an average pixel."""
    return 110.0 * rng.poisson(clean.clip(0) / 110)


def emccd(rng, clean):
    """The multiplication register doubles the variance of the shot noise."""
    return 4 * rng.gamma(rng.poisson(clean.clip(0) / 4)) + rng.normal(0, 2, clean.shape)


def row_banding(rng, clean):
    return clean + rng.normal(0, 8, clean.shape) + rng.normal(0, 8, (len(clean), 1))


def column_banding(rng, clean):
    """A few columns are far out."""
    columns = rng.standard_normal(clean.shape[1]) * np.where(
        rng.random(clean.shape[1]) < 0.1, 24, 2
    )
    return clean + rng.normal(0, 8, clean.shape) + columns


def pick_up(rng, clean):
    """A piece of a real bias frame, scaled to a sigma of 15."""
    from astropy.io import fits

    bias = fits.getdata(FOLDER / "files" / "fits" / "cafos_bias.fits.gz")[20:-20, 20:-20]
    top, left = rng.integers(np.subtract(bias.shape, clean.shape))
    piece = bias[top : top + len(clean), left : left + clean.shape[1]].astype(float)
    return clean + 15 * (piece - piece.mean()) / piece.std()


def hot_pixels(rng, clean):
    hot = (rng.random(clean.shape) < 0.01) * rng.uniform(40, 120, clean.shape)
    return clean + rng.normal(0, 8, clean.shape) + hot - hot.mean()


def hot_clusters(rng, clean):
    """Groups of 2×2."""
    hot = ndimage.maximum_filter(
        (rng.random(clean.shape) < 0.005) * rng.uniform(30, 70, clean.shape), 2
    )
    return clean + rng.normal(0, 8, clean.shape) + hot - hot.mean()


def clipping(rng, clean):
    return (clean + rng.normal(0, 25, clean.shape)).clip(0, 255)


def coarse_steps(rng, clean):
    """Counts of a dim exposure, stretched sixteenfold."""
    return 16 * np.rint((clean + rng.normal(0, 10, clean.shape)) / 16)


def demosaicing(rng, clean):
    """The noise of a colour mosaic's green pixels, interpolated, and a little of every pixel's."""
    green = np.indices(clean.shape).sum(0) % 2 * rng.normal(0, 20, clean.shape)
    spread = ndimage.convolve(green, np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4, mode="mirror")
    return clean + spread + rng.normal(0, 3, clean.shape)


def resampling(rng, clean):
    """The noise of a frame that was turned by a few degrees to register it."""
    noise = ndimage.rotate(rng.normal(0, 22, clean.shape), 4, reshape=False, order=1, mode="mirror")
    return clean + noise


ALL = (
    *(one_photon, emccd, row_banding, column_banding, pick_up, hot_pixels, hot_clusters),
    *(clipping, coarse_steps, demosaicing, resampling),
)
