"""The U-Net's optimiser: Muon for its hidden kernels, and Adam for the rest."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from napari_gcbd.learning.devices import mixed_precision
from napari_gcbd.learning.optimisers import Fused
from napari_gcbd.learning.state import State

_MOMENTUM = 0.95  # this and the polynomial's coefficients are Jordan's
_DECAY = 0.01  # of the weights, times the rate
_ADAM_SHARE = 0.25  # of Muon's rate


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Newton-Schulz steps that push every singular value towards one."""
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    with mixed_precision(matrices.device):
        for _ in range(4):
            gram = matrices @ matrices.mT
            polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
            matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices.float()


class Muon:
    """Orthogonalised momentum (Jordan et al. 2024).

    `torch.optim.Muon` takes no kernels, and always computes in bf16, which most CPUs emulate.
    """

    def __init__(self, network: nn.Module) -> None:
        self.weights = dict(network.named_parameters())
        self.velocities = {
            name: torch.zeros_like(weight)
            for name, weight in self.weights.items()
            if weight.ndim == 4 and not ("stem" in name or "head" in name)
        }
        rest = (w for name, w in self.weights.items() if name not in self.velocities)
        self.adam = Fused(torch.optim.Adam, rest)

    def state_dict(self) -> State:
        return {"adam": self.adam.state_dict(), "velocities": self.velocities}

    @torch.no_grad()
    def step(self, rate: float | Tensor) -> None:
        nn.utils.clip_grad_norm_(self.weights.values(), 1.0)
        self.adam.step(_ADAM_SHARE * rate)
        alike, decay = defaultdict(list), 1 - _DECAY * rate
        for name, velocity in self.velocities.items():
            if (gradient := self.weights[name].grad) is not None:
                alike[gradient.shape].append((self.weights[name], gradient, velocity))
        for group in alike.values():
            ahead = [
                gradient.lerp(velocity.lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)
                for _, gradient, velocity in group
            ]
            # The order of a matrix's columns is free, and kernels are stored channels last.
            kernels = torch.stack([kernel.movedim(1, 3) for kernel in ahead])
            updates = _orthogonalised(kernels.flatten(2)).mul_(rate).view_as(kernels)
            for (weight, _, _), update in zip(group, updates.movedim(4, 2), strict=True):
                weight.mul_(decay).sub_(update)
