"""The rows that docks choose from, by the names that the core's functions give them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from napari_gcbd.presets import PRESETS


class Row(NamedTuple):
    label: str
    tooltip: str
    titles: Mapping[Any, str]  # by value; the first is the default


def _plain(*values: str) -> dict[Any, str]:
    return {value: value for value in values}


ROWS = {
    "preset": Row(
        "Preset",
        "quick, standard and thorough differ in effort. paper is the method as published.",
        _plain("standard", *PRESETS),
    ),
    "neighbours": Row(
        "Neighbours",
        "Automatic measures whether the planes beside each plane help to denoise it.",
        {"auto": "Automatic", "off": "Off"} | {letter: f"Along {letter}" for letter in "TZQ"},
    ),
    "grain": Row(
        "Grain",
        "A texture several pixels wide. Automatic removes it only where it is surely noise.",
        {"auto": "Automatic", "specimen": "Specimen: keep", "noise": "Noise: remove"},
    ),
    "spikes": Row("Spikes", "Hot pixels and cosmic rays.", {"remove": "Remove", "keep": "Keep"}),
    "variance": Row("Variance", "The variance of each pixel's noise, right up to a factor.", {}),
    "bad": Row("Bad pixels", "These are copied, and no other pixel depends on them.", {}),
    "keep_dtype": Row(
        "Type",
        "Of the result's pixels. Integers are rounded and clipped.",
        {False: "Floating point", True: "The input's own"},
    ),
    "suffix": Row(
        "Format",
        "A vendor's format becomes OME-TIFF. Only FITS holds a FITS header.",
        {None: "The input's own", ".ome.tif": "OME-TIFF", ".tif": "TIFF", ".fits": "FITS"}
        | {".ome.zarr": "OME-Zarr", ".h5": "HDF5", ".mrc": "MRC", ".png": "PNG"},
    ),
    "device": Row(
        "Device",
        "auto takes CUDA, else Apple's MPS, else the CPU.",
        _plain("auto", "cpu", "cuda", "mps"),
    ),
    "kind": Row(
        "Model", "", {"gan": "GAN", "gmm": "Gaussian mixture", "blocks": "the blocks alone"}
    ),
}
LATER_PRESETS = {None: "as in the last step"} | _plain(*(n for n in PRESETS if n != "paper"))
