"""Keeping a worker from holding Python's lock, and with it the viewer, for long at a time."""

import ctypes
import gc
import os
import sys
from importlib.util import find_spec
from pathlib import Path
from threading import Lock

# Qt needs the lock for each event, and by default waits 5 ms for it while a worker runs Python.
_SWITCH_SECONDS = 0.0005
_USUAL_SWITCH_SECONDS = sys.getswitchinterval()
_LOADING = Lock()


def share() -> None:
    """Until `restore`, hand the lock over sooner, and collect garbage among new objects only.

    A full collection walks all of napari's objects in one go, and importing torch sets off several.
    """
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.freeze()


def restore() -> None:
    sys.setswitchinterval(_USUAL_SWITCH_SECONDS)
    gc.unfreeze()


def load_torch() -> None:
    """From a worker, before anything else imports it."""
    with _LOADING:
        if "torch" in sys.modules:
            return
        _open_torch_libraries()
        collecting = gc.isenabled()
        gc.disable()  # torch's own objects are enough for a long collection
        try:
            import torch  # noqa: F401
        finally:
            gc.freeze()
            if collecting:
                gc.enable()


def _open_torch_libraries() -> None:
    """Python holds its lock while it opens a library, but not while it calls C's own dlopen.

    Only for a CPU build on Linux: a GPU build picks its driver's libraries in an order of its own.
    If this fails, the import opens them as usual.
    """
    spec = find_spec("torch")
    if sys.platform != "linux" or spec is None or spec.origin is None:
        return
    folder = Path(spec.origin).with_name("lib")
    dlopen = getattr(ctypes.CDLL(None), "dlopen", None)
    if dlopen and not any(any(folder.glob(f"libtorch_{gpu}*")) for gpu in ("cuda", "hip", "xpu")):
        dlopen(bytes(folder / "libtorch_global_deps.so"), os.RTLD_NOW | os.RTLD_GLOBAL)
        dlopen(bytes(folder / "libtorch.so"), os.RTLD_NOW)
