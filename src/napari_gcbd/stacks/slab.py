"""Consecutive planes through the network together, each seeing those within its reach."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.arrays.tiles import PILE, widened
from napari_gcbd.denoiser.channel import ChannelDenoiser, Prepared, mean_of
from napari_gcbd.denoiser.transfer import download
from napari_gcbd.denoiser.views import View
from napari_gcbd.learning.devices import mixed_precision, uploaded
from napari_gcbd.learning.network.inputs import Exposure, Stack, local_mean
from napari_gcbd.learning.network.unet import REACH, UNet
from napari_gcbd.stacks.stretch import Stretch

Guides = Callable[[int], Tensor] | None  # of a movie's planes, in working units


class _Pile(NamedTuple):
    planes: Sequence[int]
    prepared: Prepared
    all_good: bool


def _pile(stretch: Stretch, planes: Sequence[int]) -> _Pile:
    known, good = stretch.prepared(planes)
    prepared = stretch.denoiser.read(known, good, stretch.variance(planes[0]))
    return _Pile(planes, prepared, bool(good.all()))


def _exposures(
    denoiser: ChannelDenoiser, pile: _Pile, guides: Guides, view: View
) -> list[Exposure]:
    values, good, _ = pile.prepared
    noisy, mean, maps, _ = denoiser.exposure(pile.prepared, view)
    if guides:
        left = (values - torch.cat([guides(plane) for plane in pile.planes])) * good
        mean = local_mean(noisy := view.of(left).view_as(noisy))
    parts = noisy, mean, maps.sigma, maps.slope, view.of(good).view_as(noisy)
    return [
        Exposure(a, b, maps._replace(sigma=c, slope=d), None if pile.all_good else e.float())
        for a, b, c, d, e in zip(*(part.split(1) for part in parts), strict=True)
    ]


def _noise_in_view(
    stretch: Stretch, piles: list[_Pile], guides: Guides, wanted: range, view: View
) -> Iterator[Tensor]:
    """For each wanted place in the piles, its noise."""
    denoiser = stretch.denoiser
    places = [(i, j) for i, pile in enumerate(piles) for j in range(len(pile.planes))]
    # The first layer reads REACH planes ahead of the last, which looks a few behind.
    of_pile = lru_cache(REACH + 4)(lambda i: _exposures(denoiser, piles[i], guides, view))
    pattern = uploaded([stretch.pattern or (0, 0, 0)], denoiser.device)
    stack = Stack(lambda at: of_pile(places[at][0])[places[at][1]], len(places), pattern)
    stack = stack._replace(guided=guides is not None)
    height, width = stretch.planes[0].shape[1:]
    assert isinstance(denoiser.network, UNet)
    predicted = denoiser.network.along(stack, wanted, max(1, PILE // (height * width)))
    for _ in wanted:
        stretch.check()
        with mixed_precision(denoiser.device, denoiser.bf16):
            noise = next(predicted)
        yield view.undone(noise[0], height, width)


@torch.inference_mode()
def noise_in_slab(stretch: Stretch, guides: Guides = None) -> NDArray:
    """(planes, samples, height, width), in working units. A repeated plane counts once."""
    denoiser, distinct = stretch.denoiser, sorted(set(stretch.originals))
    places = np.searchsorted(distinct, [stretch.originals[plane] for plane in stretch.wanted])
    own = slice(int(places.min()), int(places.max()) + 1)
    around = widened(own, REACH, len(distinct))
    if guides:  # their windows are made now, while the piles do not yet take room
        guides(distinct[around][0]), guides(distinct[around][-1])
    piles = [_pile(stretch, planes) for planes in stretch.piles(distinct[around])]
    inner = range(own.start - around.start, own.stop - around.start)
    views = [list(_noise_in_view(stretch, piles, guides, inner, v)) for v in denoiser.views]
    predicted = {p: mean_of(seen) for p, *seen in zip(distinct[own], *views, strict=True)}
    del views
    samples, lattice, noise = len(stretch.planes[0]), denoiser.lattice or (), []
    for planes, prepared, _ in piles:
        if rows := [row for row, plane in enumerate(planes) if plane in predicted]:
            at = slice(rows[0] * samples, (rows[-1] + 1) * samples)
            prepared = Prepared(*(part[at] for part in prepared))
            found = torch.cat([predicted.pop(planes[row]) for row in rows])
            kept = denoiser.kept(found, denoiser.sigma_of(prepared), prepared, lattice)
            noise.append(download(kept))
    return np.concatenate(noise).reshape(-1, *stretch.planes[0].shape)[places - own.start]
