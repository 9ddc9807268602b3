"""The denoiser's network and its loss, apart from any image that a user gives."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from scipy import fft, ndimage

from napari_gcbd.denoiser.draws import Draws
from napari_gcbd.denoiser.loss import invented, mismeasured
from napari_gcbd.denoiser.objects import objects
from napari_gcbd.learning.network.base import base_network
from napari_gcbd.learning.network.far import FarNoise
from napari_gcbd.learning.network.inputs import Exposure, NoiseMaps, Stack, local_mean
from napari_gcbd.learning.network.unet import REACH
from napari_gcbd.learning.randomness import RandomSource
from napari_gcbd.signal import bands

WHITE = torch.zeros(1, bands.SIGNATURE_LENGTH)


@pytest.fixture(scope="module")
def network():
    return base_network(1).requires_grad_(False)


def exposure(plane, signature=WHITE, far=None, good=None):
    maps = NoiseMaps(torch.ones_like(plane), torch.zeros_like(plane), signature, far)
    return Exposure(plane, local_mean(plane), maps, good)


def along(network, exposures, wanted=None, at_once=99, **told):
    stack = Stack(exposures.__getitem__, len(exposures), **told)
    return torch.cat(list(network.along(stack, wanted or range(len(exposures)), at_once)))


def planes(count, side=16):
    return list(RandomSource(0).normal(count, 1, 1, side, side))


@pytest.mark.parametrize("at_once", [1, 3])
def test_streaming_changes_nothing_and_computes_each_plane_once(network, at_once):
    exposures, seen = list(map(exposure, planes(20))), []
    whole = along(network, exposures)
    hook = network.encode[0].register_forward_pre_hook(lambda _, x: seen.append(len(x[0])))
    streamed = along(network, exposures, at_once=at_once)
    hook.remove()
    torch.testing.assert_close(streamed, whole, atol=1e-4, rtol=0)
    assert (sum(seen), max(seen)) == (20, at_once)
    some = along(network, exposures, range(9, 12), at_once)
    torch.testing.assert_close(some, whole[9:12], atol=1e-4, rtol=0)


def test_a_plane_sees_as_far_as_the_reach_and_no_further(network):
    exposures = list(map(exposure, planes(REACH + 2)))
    changed = [exposure(30 * exposures[0].noisy), *exposures[1:]]
    change = (along(network, changed, at_once=1) - along(network, exposures, at_once=1)).abs()
    assert change[REACH].max() > 0
    assert change[REACH + 1].max() == 0


def test_nothing_is_borrowed_from_bad_pixels(network):
    first, own, last = planes(3)
    bad = torch.zeros_like(own)
    among = along(network, [exposure(first, good=bad), exposure(own), exposure(last, good=bad)])
    again = along(network, [exposure(last, good=bad), exposure(own), exposure(first, good=bad)])
    torch.testing.assert_close(among[1], again[1], atol=1e-5, rtol=0)


def test_blending_helps_with_what_changes_slowly(network):
    field = np.random.default_rng(0).normal(size=(8, 1, 1, 96, 96))
    field = ndimage.gaussian_filter(field, (4, 0, 0, 2, 2))
    clean, noise = torch.tensor(field / field.std()).float(), planes(8, 96)
    exposures, without = list(map(exposure, clean + torch.stack(noise))), deepcopy(network)
    without.blending = None
    left = [(along(own, exposures) - torch.cat(noise)).std() for own in (network, without)]
    assert left[0] < 0.97 * left[1]


def test_an_object_in_one_plane_is_kept_on_a_textured_ground(network):
    ground = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 14, (160, 160)), 8)
    y, x = np.indices(ground.shape) % 32 - 15.5
    spots = torch.tensor(np.exp(-(y**2 + x**2) / (2 * 1.3**2))).float()
    noisy = [torch.tensor(ground).float() + own for own in planes(7, 160)]
    noisy[3] += (light := 8 * 5 * spots / spots.norm())  # 25 of S/N 8
    lost = along(network, list(map(exposure, noisy)))[3]
    assert (lost * spots).sum() < 0.07 * (light * spots).sum()


def test_a_guide_helps_with_what_stands_still(network):
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 3, (64, 64)), 1)
    clean, noise = torch.tensor(grain).float()[None, None], planes(5, 64)
    without = along(network, [exposure(clean + own) for own in noise])
    guided = along(network, [exposure(own) for own in noise], guided=True)
    assert (guided - torch.cat(noise)).std() < 0.8 * (without - torch.cat(noise)).std()


def test_streaks_go_if_the_network_is_told_of_them(network):
    f = fft.fftfreq(128)
    power = 0.5 + 10 * np.sinc(20 * (0.8 * f[:, None] + 0.6 * f)) ** 2
    power /= power.mean()
    white = np.random.default_rng(0).normal(size=power.shape)
    noise = torch.tensor(fft.ifft2(fft.fft2(white) * np.sqrt(power)).real).float()[None, None]
    signature = torch.from_numpy(bands.signature(bands.block_power(power)[None]))[None]
    blind, told = (
        (noise - network(*exposure(noise, signature, far)[:3])).std()
        for far in (None, FarNoise.of(power))
    )
    assert told < min(1 / 3, blind)


def test_white_noise_has_no_far_part():
    assert not any(part.abs().max() > 1e-6 for part in FarNoise.of(np.ones((64, 64))))


def test_a_measurable_object_costs_the_square_of_the_light_that_it_loses():
    draws = Draws(400, 1, 64, RandomSource(0))
    flat = torch.zeros(1, 1, 1, 64, 64)
    light, templates, strength = objects(draws, flat, torch.ones(64, 33), torch.tensor(1e9))
    alone = (strength > 0).sum((1, 2, 3)) == 1
    measurable = strength.amax((1, 2, 3)) >= 1
    cost = mismeasured(light, templates, strength) / light.square().mean((1, 2, 3, 4))
    assert (alone & measurable).sum() > 10
    assert (light[alone & measurable].sum((1, 2, 3, 4)) < 0).any()
    torch.testing.assert_close(cost[alone], measurable[alone].float(), atol=0.01, rtol=0)


def test_an_object_must_stand_out_of_a_texture_but_not_of_a_level():
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 10, (64, 64)), 2)
    ground, white = torch.tensor(texture).float().view(1, 1, 1, 64, 64), torch.ones(64, 33)
    flat, level, rough = (
        objects(Draws(50, 1, 64, RandomSource(0)), own, white, torch.tensor(0.0))
        for own in (0 * ground, 0 * ground + 64, ground)
    )
    torch.testing.assert_close(level.light, flat.light)
    assert rough.light.sum() / rough.strength.sum() > 1.5 * flat.light.sum() / flat.strength.sum()


def test_only_detail_that_the_truth_lacks_is_invented():
    y, x = np.indices((32, 32)) - 16
    spot = torch.tensor(np.exp(-(y**2 + x**2) / 4)).float().view(1, 1, 1, 32, 32)
    sigma = torch.ones_like(spot)
    assert invented(spot, 0 * spot, sigma) == invented(-spot, 0 * spot, sigma) > 0
    assert invented(-spot, spot, sigma) == invented(0.5 * spot, spot, sigma) == 0


def test_a_star_excuses_no_dark_rim():
    y, x = np.indices((32, 32)) - 16
    star, rim = (
        torch.tensor(np.exp(-(y**2 + (x - at) ** 2) / 4)).float().view(1, 1, 1, 32, 32)
        for at in (0, 3)
    )
    sigma = torch.ones_like(star)
    dark = invented(-0.5 * rim, 3 * star, sigma)
    assert dark > 0.5 * invented(-0.5 * rim, 0 * star, sigma)
    assert dark > 100 * invented(0.5 * star, 3 * star, sigma)
