"""Remove unknown noise from images, by learning it from the images themselves.

>>> import napari_gcbd as gcbd
>>> clean = gcbd.denoise(image, axes="TYX")  # doctest: +SKIP
"""

import os
from pathlib import Path

import lazy_loader

# Where Linux gives huge pages only on request, torch asks if this is set before its first tensor.
# Without them, a fifth of a large tile's time goes to page faults.
if Path("/sys/kernel/mm/transparent_hugepage").is_dir():
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

# The names are listed in __init__.pyi, and imported on first use, so that napari and `gcbd --help`
# start without torch. A module must not share a name with one of them, which it would hide.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
