"""The image that a package is tested on. It is simulated: a package holds none of the user's."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.export.graph import PlaneGraph

_BLOB_WIDTH = 4  # pixels
_BRIGHTEST = 20  # working units, in which neighbours differ by about one


def example_image(graph: PlaneGraph, side: int) -> NDArray:
    """Blobs under the model's noise, in the shape in which the graph takes them."""
    model, rng = graph.model, np.random.default_rng(0)
    if graph.mosaic:
        side //= 2
    blobs = ndimage.gaussian_filter(rng.standard_normal((side, side)), _BLOB_WIDTH).clip(0)
    blobs *= _BRIGHTEST / blobs.max()
    image = np.zeros((model.channels, model.samples, side, side), np.float32)
    for channel, denoiser in model.denoisers.items():
        profile = denoiser.profile
        # A curve's first knot is extrapolated, and its second is the darkest level that was seen.
        clean = np.stack([curve.levels[1] + blobs for curve in profile.curves])[None]
        noisy = (clean + model.samplers[channel].draw(profile.sigma(clean), rng))[0]
        offset, scale = profile.units.offset[:, None, None], profile.units.scale[:, None, None]
        image[channel.index, channel.span] = offset + scale * noisy
    if graph.mosaic:
        image = image.reshape(-1, 2, 2, side, side).transpose(0, 3, 1, 4, 2)
        side *= 2
    return image.reshape(1, graph.channels, side, side)
