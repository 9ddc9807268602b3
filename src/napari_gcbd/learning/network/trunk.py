"""The block that the denoiser and the reader are both made of, and padding for their strides."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

STRIDE = 8
CONTEXT = 32


class Block(nn.Module):
    """Two convolutions round a skip; the context scales and shifts what lies between."""

    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.second = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation, bias=False)
        self.modulate = nn.Linear(CONTEXT, 2 * width)
        for parameter in (self.second.weight, *self.modulate.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        scale, shift = self.modulate(context)[..., None, None].chunk(2, dim=1)
        if len(context) == 1:  # one context for the batch folds into the convolution
            weight = self.first.weight * (1 + scale[0, :, None])
            hidden = F.conv2d(x, weight, shift.flatten(), padding=1)
        else:
            hidden = torch.addcmul(shift, self.first(x), 1 + scale)
        return self.second(F.relu_(hidden)).add_(x)


def padded(image: Tensor, top: int = 0, left: int = 0) -> Tensor:
    """Reflected out to whole strides. Unlike torch's padding, this takes the thinnest image."""
    for axis, before in ((-2, top), (-1, left)):
        length = image.shape[axis]
        if (margins := (before, -(before + length) % STRIDE)) != (0, 0):
            ends = (-before, 0), (length, length + margins[1])
            places = (torch.arange(*end, device=image.device) for end in ends)
            first, last = (image.index_select(axis, _reflected(at, length)) for at in places)
            image = torch.cat([first, image, last], axis)
    return image


def _reflected(places: Tensor, length: int) -> Tensor:
    """In torch, so that an exported graph pads an image of any size."""
    period = max(2 * (length - 1), 1)
    places = places % period
    return torch.minimum(places, period - places)
