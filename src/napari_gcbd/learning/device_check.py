"""A small loss and its gradient, which a GPU must compute as the CPU does before it is used."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

_TOLERANCE = 0.02  # of the largest value; CUDA's convolutions keep ten bits


def agrees_with_the_cpu(device: torch.device) -> bool:
    """Raises whatever torch does where the device lacks a kernel."""
    with torch.inference_mode(False), torch.enable_grad():
        pairs = zip(_step(device), _step(torch.device("cpu")), strict=True)
        return all(
            (found.cpu() - expected).abs().max() <= _TOLERANCE * expected.abs().max()
            for found, expected in pairs
        )


def _step(device: torch.device) -> list[Tensor]:
    """It has one of each kind of kernel that some card, driver or macOS is known to lack."""
    rng = np.random.default_rng(0)
    image, kernels = (
        torch.from_numpy(rng.standard_normal(shape, np.float32)).to(device)
        for shape in ((2, 4, 8, 8), (8, 4, 3, 3))
    )
    torch.randn(4, generator=torch.Generator(device), device=device)
    finer = F.interpolate(image, scale_factor=2, mode="bicubic")
    finer = torch.fft.irfft2(torch.fft.rfft2(finer)).contiguous(memory_format=torch.channels_last)
    patches = F.conv2d(finer, kernels.requires_grad_(), padding=1).unfold(3, 4, 2)
    loss = (patches @ patches.mT).sort().values.square().mean()
    loss.backward()
    assert kernels.grad is not None
    return [loss.detach(), kernels.grad]
