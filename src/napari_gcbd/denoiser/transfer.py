"""Moving tiles to a device and back. On CUDA they go through pinned memory, beside other work."""

import torch
from numpy.typing import NDArray
from torch import Tensor


def upload(array: NDArray, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(array)
    if device.type != "cuda":
        return tensor.to(device)
    return tensor.pin_memory().to(device, non_blocking=True)


def download(tensor: Tensor) -> NDArray:
    if tensor.device.type != "cuda":
        return tensor.cpu().numpy()
    pinned = torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True)
    pinned.copy_(tensor, non_blocking=True)
    torch.cuda.current_stream(tensor.device).synchronize()  # this thread's, and no other's
    return pinned.numpy()
