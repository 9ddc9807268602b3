"""The `gcbd` command. The work is imported inside each command, so that --help needs no torch."""

import logging
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from napari_gcbd.batch.options import BatchOptions
from napari_gcbd.errors import GCBDError
from napari_gcbd.shell.terminal import Terminal
from napari_gcbd.version import __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

Inputs = Annotated[
    list[Path],
    Argument(metavar="IN...", readable=False, help="FITS, TIFF, OME-Zarr, HDF5, PNG and others."),
]
Out = Annotated[str, Option("--out", "-o", help="A file for one input, or a folder.")]
Axes = Annotated[
    str | None, Option(help="Letters of TZCYXS, one for each axis. Left out, the file's own.")
]
Stack = Annotated[
    bool, Option("--stack", help="Read a folder, a pattern or numbered files as one stack.")
]
Dataset = Annotated[
    str | None,
    Option(metavar="NAME", help="The data set of an HDF5 or NWB file, or a FITS extension."),
]
Preset = Annotated[str, Option(help="quick, standard, thorough or paper.")]
Seed = Annotated[int, Option(help="The same seed gives the same model.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
KeepDtype = Annotated[
    bool, Option("--keep-dtype", help="Write the input's type, rounded and clipped, not float32.")
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace an output that exists. An input is never replaced.")
]
Resume = Annotated[
    bool, Option("--resume", help="Leave the outputs that this same command finished earlier.")
]
Strength = Annotated[
    float, Option(help="From 0, the input, to 1, the whole result: a plain blend of the two.")
]
Each = Annotated[bool, Option("--each", help="Fit a model for each input alone.")]
Suffix = Annotated[
    str | None, Option(help="The format of outputs in a folder, such as .ome.zarr or .fits.")
]
Check = Annotated[
    str,
    Option(
        help="For noise of another kind than the model's: stop, or warn and apply it anyway. "
        "off neither checks nor adapts."
    ),
]
Neighbours = Annotated[
    str,
    Option(
        help="Whether a stack's planes borrow from those beside them: auto measures it; "
        "or off, or the axis to borrow along (T, Z or Q)."
    ),
]
Grain = Annotated[
    str,
    Option(
        help="A grain that spans several pixels: auto removes it only where it is surely noise; "
        "noise or specimen settles it."
    ),
]
Spikes = Annotated[str, Option(help="Hot pixels and cosmic rays: remove, or keep.")]
SpikeMask = Annotated[
    Path | None, Option(metavar="FILE", help="Also write where one input's spikes are, as ones.")
]
Combine = Annotated[
    bool, Option("--combine", help="Make one deep image of the inputs, or of a stack's frames.")
]
Register = Annotated[bool, Option(help="With --combine: --no-register if they are aligned.")]
Variance = Annotated[
    Path | None,
    Option(metavar="FILE", help="Each pixel's noise variance, up to a factor, for every input."),
]
Mask = Annotated[
    Path | None,
    Option(metavar="FILE", help="Bad pixels, where it is not zero: they are copied, never spread."),
]
Mosaic = Annotated[
    bool | None,
    Option(help="Whether the inputs are raw 2×2 colour mosaics. Left out, header or pixels tell."),
]
Fwhm = Annotated[
    float | None,
    Option(help="The width of your stars or spots, in pixels. Left out, it is measured."),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Denoise the tiles on this dask cluster.")
]


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"napari-gcbd {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Remove unknown noise from microscopy and astronomy images, with no clean reference."""


@app.command()
def denoise(
    inputs: Inputs,
    out: Out,
    axes: Axes = None,
    dataset: Dataset = None,
    stack: Stack = False,
    variance: Variance = None,
    mask: Mask = None,
    mosaic: Mosaic = None,
    preset: Preset = "standard",
    seed: Seed = 0,
    device: Device = "auto",
    strength: Strength = 1.0,
    keep_dtype: KeepDtype = False,
    overwrite: Overwrite = False,
    resume: Resume = False,
    each: Each = False,
    fwhm: Fwhm = None,
    neighbours: Neighbours = "auto",
    grain: Grain = "auto",
    spikes: Spikes = "remove",
    spike_mask: SpikeMask = None,
    combine: Combine = False,
    register: Register = True,
    suffix: Suffix = None,
) -> None:
    """Learn the images' noise and remove it. Inputs with the same noise share a model."""
    from napari_gcbd.batch.run import denoise_files

    with _running(locals()) as options:
        _report(denoise_files(inputs, out, options), inputs[:1] if combine else inputs)


@app.command()
def fit(
    inputs: Inputs,
    out: Annotated[Path, Option("--out", "-o", help="The model to write, as NAME.gcbd.")],
    axes: Axes = None,
    dataset: Dataset = None,
    stack: Stack = False,
    mask: Mask = None,
    mosaic: Mosaic = None,
    preset: Preset = "standard",
    seed: Seed = 0,
    device: Device = "auto",
    grain: Grain = "auto",
    notes: Annotated[
        str, Option(metavar="TEXT", help="On the instrument and its settings, kept in the model.")
    ] = "",
    overwrite: Overwrite = False,
) -> None:
    """Learn the images' noise and save a model, for images taken under the same conditions."""
    from napari_gcbd.batch.run import fit_files

    with _running(locals()) as options:
        fit_files(inputs, out, options, notes)


@app.command()
def apply(
    model: Annotated[Path, Argument(metavar="MODEL", help="A .gcbd file.")],
    inputs: Inputs,
    out: Out,
    axes: Axes = None,
    dataset: Dataset = None,
    stack: Stack = False,
    variance: Variance = None,
    mask: Mask = None,
    mosaic: Mosaic = None,
    device: Device = "auto",
    strength: Strength = 1.0,
    keep_dtype: KeepDtype = False,
    overwrite: Overwrite = False,
    resume: Resume = False,
    suffix: Suffix = None,
    check: Check = "stop",
    fwhm: Fwhm = None,
    neighbours: Neighbours = "auto",
    spikes: Spikes = "remove",
    spike_mask: SpikeMask = None,
    scheduler: Scheduler = None,
) -> None:
    """Denoise images with a saved model, from disk to disk."""
    from napari_gcbd.batch.run import apply_files

    with _running(locals()) as options:
        _report(apply_files(model, inputs, out, options), inputs)


@app.command()
def report(
    model: Annotated[Path, Argument(metavar="MODEL", help="A .gcbd file.")],
    source: Annotated[Path, Argument(metavar="IN", readable=False, help="A noisy image.")],
    out: Annotated[Path, Option("--out", "-o", help="The page to write, as NAME.html.")],
    axes: Axes = None,
    dataset: Dataset = None,
    stack: Stack = False,
    variance: Variance = None,
    mask: Mask = None,
    mosaic: Mosaic = None,
    fwhm: Fwhm = None,
    offset: Annotated[float, Option(help="The level of no light, for the read noise.")] = 0.0,
    neighbours: Neighbours = "auto",
    spikes: Spikes = "remove",
    seed: Annotated[int, Option(help="The same seed gives the same report.")] = 0,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Test what a model does to an image, with no reference, and write the findings as a page."""
    from napari_gcbd.batch.reporting import report_file

    with _running(locals()) as options:
        report_file(model, source, out, options, offset)


@app.command()
def export(
    model: Annotated[Path, Argument(metavar="MODEL", help="A .gcbd file.")],
    out: Annotated[Path, Option("--out", "-o", help="The package to write, as NAME.zip.")],
    mosaic: Annotated[
        bool, Option("--mosaic", help="The package is for raw 2×2 colour mosaics.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Write a model as a BioImage.IO package, for Fiji and ilastik."""
    from napari_gcbd.export.package import export_bioimageio
    from napari_gcbd.files.paths import Sources
    from napari_gcbd.model.model import load

    with _running(locals()) as options:
        Sources([model]).check(out)
        export_bioimageio(
            load(model), out, mosaic=mosaic, overwrite=overwrite, progress=options.progress
        )
        options.say(f"Wrote {out}.")


@app.command()
def demo(
    out: Annotated[Path, Option("--out", "-o", help="The picture to write.")] = Path(
        "gcbd-demo.png"
    ),
    preset: Preset = "quick",
    seed: Seed = 0,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Denoise two simulated images, and write a before-and-after picture."""
    from napari_gcbd.batch.demo import write_demo

    with _running(locals()) as options:
        write_demo(out, options)


def _report(failed: Sequence[Path], inputs: Sequence[Path]) -> None:
    if failed and len(inputs) == 1:
        raise typer.Exit(1)
    if failed:
        raise GCBDError(f"{len(failed)} of {len(inputs)} inputs gave no result: see above.")


@contextmanager
def _running(arguments: dict[str, Any]) -> Iterator[BatchOptions]:
    """Show progress, and end with a sentence and an exit status in place of a traceback.

    Those of a command's arguments that `BatchOptions` names become its options.
    """
    names = {field.name for field in fields(BatchOptions)}
    switches = {name: value for name, value in arguments.items() if name in names}
    for library in ("tifffile", "distributed.client"):  # their failures reach the user as sentences
        logging.getLogger(library).disabled = True
    with Terminal() as terminal:
        try:
            with _signals_unwind():
                yield BatchOptions(**switches, progress=terminal)
        except (GCBDError, OSError) as error:
            terminal.say(str(error))
            raise typer.Exit(1) from error
        except KeyboardInterrupt:
            terminal.say("Cancelled.")
            raise typer.Exit(130) from None


@contextmanager
def _signals_unwind() -> Iterator[None]:
    """Ctrl-C and a job scheduler's SIGTERM raise exceptions, which remove scratch files."""
    handlers: dict[int, Any] = {signal.SIGTERM: _terminate}
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        handlers[signal.SIGINT] = signal.default_int_handler
    earlier = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _terminate(number: int, _: object) -> None:
    raise SystemExit(128 + number)
