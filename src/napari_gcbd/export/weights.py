"""Tracing the graph into the two files that other programs' engines run."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnxruntime
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor
from torch.overrides import TorchFunctionMode

from napari_gcbd.export.graph import PlaneGraph

# The newest that Fiji's engines read. It runs ONNX on onnxruntime 1.13.1.
TORCH_VERSION = "2.0.0"
OPSET = 17
INPUT, OUTPUT = "noisy", "denoised"


def _unfold(values: Tensor, axis: int, size: int, step: int) -> Tensor:
    starts = torch.arange(0, values.shape[axis] - size + 1, step)
    picked = values.index_select(axis, (starts[:, None] + torch.arange(size)).flatten())
    shape = *values.shape[:axis], -1, size, *values.shape[axis + 1 :]
    return picked.reshape(shape).movedim(axis + 1, -1)


def _narrow(values: Tensor, axis: int, start: int, length: int) -> Tensor:
    """Torch would export the last `length` as the slice [-length:0], which is empty."""
    index = [slice(None)] * values.ndim
    index[axis] = slice(start, start + length or None)
    return values[tuple(index)]


def _copysign(values: Tensor, signs: Tensor) -> Tensor:
    return torch.where(signs < 0, -values.abs(), values.abs())


def _unflatten(values: Tensor, axis: int, sizes: tuple[int, ...]) -> Tensor:
    return values.reshape(*values.shape[:axis], *sizes, *values.shape[axis + 1 :])


class _Portable(TorchFunctionMode):
    """Spells out the operations that ONNX lacks for images of any size."""

    spelled: dict[Any, Callable] = {  # noqa: RUF012
        Tensor.unfold: _unfold,
        Tensor.narrow: _narrow,
        Tensor.unflatten: _unflatten,
        Tensor.copysign: _copysign,
        Tensor.copysign_: _copysign,
        Tensor.mT.__get__: lambda values: values.transpose(-2, -1),  # type: ignore[attr-defined]
    }

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (F.avg_pool2d, F.max_pool2d) and args[0].ndim == 3:  # ONNX needs a batch
            return func(args[0][None], *args[1:], **(kwargs or {}))[0]
        return self.spelled.get(func, func)(*args, **(kwargs or {}))


@contextmanager
def _tracing() -> Iterator[None]:
    """Torch warns of every constant, and that tracing is old. Torch 2.0 reads nothing newer."""
    with warnings.catch_warnings(action="ignore"), torch.no_grad(), _Portable():
        yield


def _example(graph: PlaneGraph) -> Tensor:
    """Its sides are no multiples of the stride, so the trace records the padding to one."""
    return torch.zeros(1, graph.channels, graph.halo + 11, graph.halo + 13)


def write_torchscript(graph: PlaneGraph, path: Path) -> None:
    with _tracing():
        traced = torch.jit.trace(graph, _example(graph), check_trace=False)
        frozen = torch.jit.freeze(traced, optimize_numerics=False)
        follow_input_device(frozen.graph)
        frozen.save(path)


def follow_input_device(graph: Any) -> None:
    """A trace names the CPU, and holds its constants there. Other programs may use a GPU."""
    constants, image = graph.findAllNodes("prim::Constant"), list(graph.inputs())[-1]
    graph.setInsertPoint(next(iter(graph.nodes())))
    device = graph.insert("prim::device", [image])
    for node in constants:
        constant = node.output()
        if constant.type().kind() == "DeviceObjType":
            constant.replaceAllUsesWith(device)
        elif constant.type().kind() == "TensorType" and node.t("value").ndim:
            moved = graph.insert("aten::to", [constant, device])
            moved.node().moveAfter(node)
            constant.replaceAllUsesAfterNodeWith(moved.node(), moved)


def write_onnx(graph: PlaneGraph, path: Path) -> None:
    free = {2: "height", 3: "width"}
    # Torch marks a constant from numpy so, and its exporter does not always drop the mark.
    torch.onnx.register_custom_op_symbolic("aten::lift_fresh", lambda _, values: values, OPSET)
    with _tracing():
        torch.onnx.export(
            graph,
            (_example(graph),),
            path,
            input_names=[INPUT],
            output_names=[OUTPUT],
            dynamic_axes={INPUT: free, OUTPUT: free},
            opset_version=OPSET,
            dynamo=False,
        )


def run_torchscript(path: Path, image: NDArray) -> NDArray:
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        return torch.jit.load(path)(torch.from_numpy(image)).numpy()


def run_onnx(path: Path, image: NDArray) -> NDArray:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return session.run([OUTPUT], {INPUT: image})[0]
