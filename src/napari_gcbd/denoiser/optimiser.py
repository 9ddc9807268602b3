"""The U-Net's optimiser: Muon for its hidden kernels, and Adam for the rest."""

import torch
from torch import Tensor, nn

from napari_gcbd.devices import mixed_precision

_MOMENTUM = 0.95
_ADAM_SHARE = 0.25  # of Muon's rate


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps that push every singular value towards one."""
    matrix = matrix / (matrix.norm() + 1e-12)
    with mixed_precision(matrix.device):
        for _ in range(4):
            gram = matrix @ matrix.T
            matrix = torch.addmm(matrix, 2.0315 * gram @ gram - 4.775 * gram, matrix, beta=3.4445)
    return matrix


class Optimiser:
    """Muon (Jordan et al. 2024) is orthogonalised momentum. torch's own takes no kernels."""

    def __init__(self, network: nn.Module) -> None:
        self.network = network
        named = dict(network.named_parameters())
        self.velocities = {
            name: torch.zeros_like(weight)
            for name, weight in named.items()
            if weight.ndim == 4 and not name.startswith(("stem", "head"))
        }
        others = [weight for name, weight in named.items() if name not in self.velocities]
        self.adam = torch.optim.Adam(others, fused=True)

    @torch.no_grad()
    def step(self, rate: float) -> None:
        nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        self.adam.param_groups[0]["lr"] = _ADAM_SHARE * rate
        self.adam.step()
        for name, weight in self.network.named_parameters():
            if name in self.velocities and weight.grad is not None:
                velocity = self.velocities[name].lerp_(weight.grad, 1 - _MOMENTUM)
                update = _orthogonalised(weight.grad.lerp(velocity, _MOMENTUM).flatten(1))
                weight.mul_(1 - 0.01 * rate).sub_(update.view_as(weight), alpha=rate)
