"""What a BioImage.IO package holds: the weights, a test of them, a page and their description."""

import re
import shutil
from pathlib import Path
from typing import cast
from zipfile import ZIP_DEFLATED, ZipFile

import imageio.v3 as iio
import numpy as np
import torch
from bioimageio.spec import save_bioimageio_package_as_folder
from bioimageio.spec.model import v0_5 as spec
from bioimageio.spec.utils import read_yaml, write_yaml
from jinja2 import Template
from numpy.typing import NDArray

from napari_gcbd.errors import GCBDError
from napari_gcbd.export import weights
from napari_gcbd.export.example import example_image
from napari_gcbd.export.graph import PlaneGraph
from napari_gcbd.progress import Monitor
from napari_gcbd.version import __version__

STEPS = 3
_HERE = Path(__file__).parent
_LEAST_INSIDE = 4  # strides of a smallest tile that are not halo
_TOLERANCE = 0.01  # of the noise. The engines' rounding is a thousand times less
_ROUNDING = 1e-6  # of the value itself, in float32
_PAPER = spec.CiteEntry(
    text="Chen, Chen, Chao and Yang. Image Blind Denoising With Generative Adversarial Network "
    "Based Noise Modeling. CVPR 2018.",
    doi=spec.Doi("10.1109/CVPR.2018.00333"),
)


def write_package(graph: PlaneGraph, folder: Path, package: Path, monitor: Monitor) -> None:
    """Each file of weights is run before it is packed, at another size than it was traced at."""
    side = 2 * graph.halo + _LEAST_INSIDE * graph.step
    # bioimageio.spec refuses a test image that is no larger than the smallest tile.
    noisy = example_image(graph, side + graph.step)
    with torch.no_grad():
        denoised = graph(torch.from_numpy(noisy)).numpy()
    scales = np.concatenate([d.profile.units.scale for d in graph.model.denoisers.values()])
    tolerance = _TOLERANCE * float(scales.max())
    for name, write, run in (
        ("weights.pt", weights.write_torchscript, weights.run_torchscript),
        ("weights.onnx", weights.write_onnx, weights.run_onnx),
    ):
        monitor.advance()
        write(graph, folder / name)
        if not np.allclose(run(folder / name, noisy), denoised, _ROUNDING, tolerance):
            raise GCBDError(
                f"With torch {torch.__version__}, the package would not give this model's result, "
                "so none was written. Export it with torch 2.13, or use gcbd apply."
            )
    np.save(folder / "noisy.npy", noisy)
    np.save(folder / "denoised.npy", denoised)
    iio.imwrite(folder / "cover.png", _cover(noisy[0], denoised[0]))
    (folder / "README.md").write_text(_page(graph), encoding="utf-8", errors="backslashreplace")
    shutil.copy(_HERE.parent / "learning" / "network" / "CREDITS.tsv", folder)
    _pack(_description(graph, folder, side, tolerance), folder / "package", package)
    monitor.advance()


def _pack(description: spec.ModelDescr, folder: Path, package: Path) -> None:
    """In the spelling of format 0.5.3, which programs with an older bioimageio.spec read too."""
    folder.mkdir()
    save_bioimageio_package_as_folder(description, output_path=folder)
    (saved,) = folder.glob("*.yaml")  # its name depends on the library's version
    rdf = saved.replace(folder / "rdf.yaml")
    written = cast(dict, read_yaml(rdf))
    older = {"format_version": "0.5.3", "documentation": "README.md", "covers": ["cover.png"]}
    write_yaml(written | older, rdf)
    with ZipFile(package, "w", ZIP_DEFLATED) as archive:
        for file in sorted(folder.iterdir()):
            archive.write(file, file.name)


def _cover(noisy: NDArray, denoised: NDArray) -> NDArray:
    """The channel with the widest range, before and after."""
    channel = np.ptp(denoised, axis=(1, 2)).argmax()
    both = np.hstack([noisy[channel], denoised[channel]])
    return np.interp(both, np.percentile(both, (0.5, 99.5)), (0, 255)).astype(np.uint8)


def _page(graph: PlaneGraph) -> str:
    template = Template((_HERE / "page.md").read_text(encoding="utf-8"), trim_blocks=True)
    # Indented, the user's notes stay text in Markdown.
    notes = "    " + re.sub(r"\r\n?|\n", "\n    ", graph.model.notes.strip())
    return template.render(graph=graph, model=graph.model, notes=notes, version=__version__)


def _description(graph: PlaneGraph, folder: Path, side: int, tolerance: float) -> spec.ModelDescr:
    noisy, denoised = spec.TensorId(weights.INPUT), spec.TensorId(weights.OUTPUT)
    names = [f"channel{number + 1}" for number in range(graph.channels)]
    leading = spec.BatchAxis(size=1), spec.ChannelAxis(channel_names=names)
    y_and_x = spec.AxisId("y"), spec.AxisId("x")
    size = spec.ParameterizedSize(min=side, step=graph.step)
    inputs = [spec.SpaceInputAxis(id=axis, size=size) for axis in y_and_x]
    outputs = [
        spec.SpaceOutputAxisWithHalo(
            id=axis, size=spec.SizeReference(tensor_id=noisy, axis_id=axis), halo=graph.halo
        )
        for axis in y_and_x
    ]
    agreement = spec.ReproducibilityTolerance(
        relative_tolerance=_ROUNDING, absolute_tolerance=tolerance
    )
    return spec.ModelDescr(
        name=f"GCBD denoiser {graph.model.fingerprint}",
        description="Removes the noise of one instrument from raw images, and keeps their units.",
        authors=[spec.Author(name="The napari-gcbd developers")],
        cite=[_PAPER],
        license=spec.LicenseId("BSD-3-Clause"),
        tags=["denoising", "2d", "gcbd"],
        documentation=spec.FileDescr(source=folder / "README.md"),
        covers=[spec.FileDescr(source=folder / "cover.png")],
        attachments=[spec.FileDescr(source=folder / "CREDITS.tsv")],
        inputs=[
            spec.InputTensorDescr(
                id=noisy,
                description="Raw values, not normalised.",
                axes=[*leading, *inputs],
                test_tensor=spec.FileDescr(source=folder / "noisy.npy"),
            )
        ],
        outputs=[
            spec.OutputTensorDescr(
                id=denoised,
                description="In the input's units.",
                axes=[*leading, *outputs],
                test_tensor=spec.FileDescr(source=folder / "denoised.npy"),
            )
        ],
        weights=spec.WeightsDescr(
            torchscript=spec.TorchscriptWeightsDescr(
                source=folder / "weights.pt", pytorch_version=spec.Version(weights.TORCH_VERSION)
            ),
            onnx=spec.OnnxWeightsDescr(
                source=folder / "weights.onnx", opset_version=weights.OPSET, parent="torchscript"
            ),
        ),
        config=spec.Config(bioimageio=spec.BioimageioConfig(reproducibility_tolerance=[agreement])),
    )
