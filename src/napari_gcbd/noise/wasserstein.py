"""The WGAN-GP objective (Gulrajani et al. 2017; eq. 3 of the GCBD paper)."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor


def critic_loss(
    critic: Callable[[Tensor], Tensor], real: Tensor, fake: Tensor, penalty: float, rng: Generator
) -> tuple[Tensor, Tensor]:
    """The loss, and the Wasserstein distance that the critic sees.

    L = E[D(fake)] − E[D(real)] + λ·E[(‖∇D(between)‖ − 1)²]
    """
    share = torch.from_numpy(rng.random((len(real), 1, 1, 1), np.float32)).to(real.device)
    between = torch.lerp(real, fake, share).requires_grad_()
    (gradient,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    distance = critic(real).mean() - critic(fake).mean()
    return penalty * (gradient.flatten(1).norm(dim=1) - 1).square().mean() - distance, distance


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    """One step, with gradients for this optimiser's weights alone."""
    optimiser.zero_grad()
    loss.backward(inputs=optimiser.param_groups[0]["params"])
    optimiser.step()
