"""The WGAN-GP objective (Gulrajani et al. 2017; eq. 3 of the GCBD paper)."""

from collections.abc import Callable

import torch
from torch import Tensor

from napari_gcbd.learning.randomness import RandomSource


def critic_loss(
    critic: Callable[[Tensor], Tensor],
    real: Tensor,
    fake: Tensor,
    penalty: float,
    random: RandomSource,
) -> tuple[Tensor, Tensor]:
    """The loss, and the Wasserstein distance that the critic sees.

    L = E[D(fake)] − E[D(real)] + λ·E[(‖∇D(between)‖ − 1)²]
    """
    between = torch.lerp(real, fake, random.uniform(len(real), 1, 1, 1)).requires_grad_()
    (gradient,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    distance = critic(real).mean() - critic(fake).mean()
    return penalty * (gradient.flatten(1).norm(dim=1) - 1).square().mean() - distance, distance
