"""The tensors that training changes, and a name for what decides them."""

import hashlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

State = Mapping[Any, Any]  # of tensors, or of more such mappings


def flattened(state: State, prefix: str = "") -> dict[str, Tensor]:
    flat: dict[str, Tensor] = {}
    for name, value in state.items():
        path = f"{prefix}{name}"
        flat |= {path: value} if isinstance(value, Tensor) else flattened(value, f"{path}.")
    return flat


def snapshot(state: State) -> dict[str, Tensor]:
    return {
        name: tensor.detach().to("cpu", copy=True).contiguous()
        for name, tensor in flattened(state).items()
    }


@torch.no_grad()
def restore(state: State, saved: State) -> None:
    """In place, since optimisers and CUDA graphs hold on to the tensors."""
    values = flattened(saved)
    for name, tensor in flattened(state).items():
        tensor.copy_(values[name])


def digest(thing: object) -> str:
    """A hash of arrays, networks, numbers and text, in any nest of containers and dataclasses."""
    hashed = hashlib.sha256()

    def add(part: object) -> None:
        hashed.update(type(part).__name__.encode())
        if isinstance(part, Tensor):
            add(part.detach().cpu().numpy())
        elif isinstance(part, np.ndarray):
            hashed.update(f"{part.dtype} {part.shape}".encode())
            hashed.update(np.ascontiguousarray(part).data)
        elif isinstance(part, nn.Module):
            add(part.state_dict())
        elif is_dataclass(part):
            add([getattr(part, field.name) for field in fields(part)])
        elif isinstance(part, Mapping):
            add(list(part.items()))
        elif isinstance(part, list | tuple):
            add(len(part))
            for item in part:
                add(item)
        elif part is None or isinstance(part, str | int | float | np.generic):
            hashed.update(repr(part).encode())
        else:
            raise TypeError(f"A {type(part).__name__} has no lasting hash.")

    add(thing)
    return hashed.hexdigest()
