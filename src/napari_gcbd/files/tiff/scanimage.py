"""ScanImage's settings, whose names change with its versions, and the stack that they describe."""

import math
import re
from typing import Any

import numpy as np
from tifffile import matlabstr2py

from napari_gcbd.files.tiff.pages import Page
from napari_gcbd.files.units import Step


def layout(page: Page, pages: int) -> dict[str, int]:
    """The lengths of the axes that the pages run along, slowest first."""
    frames, slices, per_slice = -(-pages // channels(page)), _slices(page), _per_slice(page)
    lengths = {"I": frames}
    if slices == 1:
        lengths = {"T": frames}
    elif _scans_volumes(page):
        if per_volume := _frames_per_volume(page):
            lengths = {"T": -(-frames // per_volume), "Z": per_volume}
    elif per_slice.is_integer() and frames <= slices * per_slice:
        lengths = {"Z": slices, "T": int(per_slice)}
    return lengths | {"C": channels(page)}


def channels(page: Page) -> int:
    return int(_number(page, "numberOfChannelsSave") or np.size(_setting(page, "channels?Save")))


def cycle(page: Page) -> int:
    """The frames of a volume, or of a slice where each is finished before the next. Else 1."""
    if _slices(page) == 1:
        return 1
    if _scans_volumes(page):
        return _frames_per_volume(page) or 1
    return int(_per_slice(page)) if _per_slice(page).is_integer() else 1


def frames_before(page: Page, part: int) -> int:
    """Those of its recording that precede a file. `part` is the file's number, by its name."""
    if found := re.search(r'frameNumberAcquisition"? ?[=:] *(\d+)', page.description):
        return max(int(found[1]) - 1, 0) // int(_averaged(page))
    return max(part - 1, 0) * frames_per_file(page)


def frames_per_file(page: Page) -> int:
    """Zero if a recording is one file."""
    most = _number(page, "logFramesPerFile", "loggingFramesPerFile", "framesPerFile")
    return int(most // _averaged(page)) if math.isfinite(most) else 0


def steps(page: Page) -> dict[str, Step]:
    rate = _number(page, "scanFrameRate", "frameRate")
    period = (_number(page, "scanFramePeriod") or (1 / rate if rate else 0)) * _averaged(page)
    if _slices(page) > 1 and _scans_volumes(page):
        period *= _frames_per_volume(page)
    depth = _number(page, "actualStackZStepSize", "stackZStepSize", "zStepSize")
    found: dict[str, Step] = {"T": (period, "s"), "Z": (abs(depth), "µm")}
    corners = np.array(_setting(page, "imagingFovUm") or ())
    if corners.shape == (4, 2) and not _number(page, "mroiEnable"):  # several fields share a page
        found["X"] = (math.dist(corners[0], corners[1]) / page.imagewidth, "µm")
        found["Y"] = (math.dist(corners[0], corners[3]) / page.imagelength, "µm")
    return found


def _setting(page: Page, name: str) -> Any:
    """The value of the first setting whose dotted name ends so, or None."""
    found = re.search(rf"\.{name} ?= ?([^\r\n]+)", f"{page.software}\n{page.description}")
    return matlabstr2py(found[1]) if found else None


def _number(page: Page, *names: str) -> float:
    """The first of these settings that is a number other than zero, or else zero."""
    values = (_setting(page, name) for name in names)
    return next((float(v) for v in values if isinstance(v, int | float) and v), 0.0)


def _averaged(page: Page) -> float:
    return _number(page, "logAverageFactor", "acqNumAveragedFrames", "numAvgFramesSave") or 1.0


def _per_slice(page: Page) -> float:
    taken = _number(page, "framesPerSlice", "acqNumFrames", "numberOfFrames") or math.inf
    return taken / _averaged(page)


def _slices(page: Page) -> int:
    if _setting(page, r"hStackManager\.enable") is False:
        return 1
    return int(
        _number(page, "actualNumSlices", "numSlices", "stackNumSlices", "numberOfZSlices") or 1
    )


def _scans_volumes(page: Page) -> bool:
    return bool(_number(page, r"hFastZ\.enable", "fastZEnable"))


def _frames_per_volume(page: Page) -> int:
    """With those taken while the focus flies back. Zero if slices are repeated or averaged."""
    if _number(page, "framesPerSlice") > 1 or _averaged(page) > 1:
        return 0
    flyback = _number(page, "numDiscardFlybackFrames", "fastZNumDiscardFrames")
    return int(_number(page, "numFramesPerVolumeWithFlyback") or _slices(page) + flyback)
