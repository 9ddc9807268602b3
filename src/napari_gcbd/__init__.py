"""Remove unknown noise from images, by learning it from the images themselves.

>>> import napari_gcbd as gcbd
>>> clean = gcbd.denoise(image, axes="TYX")  # doctest: +SKIP
"""

from importlib import import_module
from typing import Any

__version__: str

# Imported on first use, so that napari and `gcbd --help` start without torch.
_HOMES = {
    "denoise": "pipeline",
    "fit": "pipeline",
    "preview": "previewing",  # a module named `preview` would hide the function once imported
    "extract_blocks": "blocks.extract",
    "Blocks": "blocks.extract",
    "Planes": "arrays.planes",
    "Region": "arrays.planes",
    "train_noise_model": "noise.model",
    "NoiseModel": "noise.model",
    "train_denoiser": "model.train",
    "Model": "model.model",
    "Match": "model.model",
    "report": "evidence.report",
    "Report": "evidence.report",
    "load": "model.model_file",
    "read": "files.formats",
    "write": "files.formats",
    "Image": "files.image",
    "Provenance": "files.image",
    "Recipe": "presets",
    "Paper": "presets",
    "Update": "progress",
    "GCBDError": "errors",
    "NoiseMismatch": "errors",
    "Cancelled": "errors",
    "in_background": "plugin.console",
    "results": "plugin.results",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module(f"{__name__}.version").version_of()
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
