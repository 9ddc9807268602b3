"""The `check` option: what to do about noise that is not the model's."""

from typing import Literal, cast, get_args

from napari_gcbd.arrays.planes import Planes
from napari_gcbd.errors import GCBDError
from napari_gcbd.matching.sampling import planes_per_channel

Check = Literal["stop", "warn", "off"]


def checked_check(check: str) -> Check:
    if check not in get_args(Check):
        raise GCBDError(f"There is no check {check!r}. Choose one of stop, warn, off.")
    return cast(Check, check)


def check_of_own(planes: Planes) -> Check:
    """For the one image that a model was just fitted on: only a stack has anything to follow."""
    return "warn" if planes_per_channel(planes) > 1 else "off"
