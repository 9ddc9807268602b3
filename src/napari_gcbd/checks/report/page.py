"""Reports as one web page that needs no other file and runs no script."""

import base64
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import imageio.v3 as iio
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import NDArray

from napari_gcbd.checks.report import drawing, figures
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.atomic import check_writable, whole_file


def check_destination(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise GCBDError(f"A report is a web page, whose name ends in .html. Try {path}.html.")
    check_writable(path, overwrite)


def write_page(reports: Sequence[object], path: str | PathLike[str], overwrite: bool) -> None:
    """Of `Report`s, which the template reads."""
    check_destination(Path(path), overwrite)
    # Escaping keeps the names of files and layers as text.
    templates = Environment(
        loader=PackageLoader("napari_gcbd.checks.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"png": _png_address, "svg": drawing.svg, "of_kind": _of_kind}
    page = templates.get_template("page.html").render(reports=reports, figures=figures)
    with whole_file(Path(path), overwrite) as scratch:
        scratch.write_text(page, "utf-8", "backslashreplace")  # a file name need not be Unicode


def _png_address(pixels: NDArray) -> str:
    grey = (pixels == pixels[..., :1]).all()
    png = iio.imwrite("<bytes>", pixels[..., 0] if grey else pixels, extension=".png")
    encoded = base64.b64encode(png)
    return f"data:image/png;base64,{encoded.decode()}"


def _of_kind(shown: list[figures.Figure], kind: type) -> list[figures.Figure]:
    return [figure for figure in shown if isinstance(figure, kind)]
