"""Remove unknown noise from images, by learning it from the images themselves.

>>> import napari_gcbd as gcbd
>>> clean = gcbd.denoise(image, axes="TYX")  # doctest: +SKIP
"""

import lazy_loader

# The names are listed in __init__.pyi, and imported on first use, so that napari and `gcbd --help`
# start without torch. A module must not share a name with one of them, which it would hide.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
