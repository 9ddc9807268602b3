"""What the user is told, before work starts, of how their images are understood."""

from collections.abc import Iterator, Sequence

from napari_gcbd.arrays.planes import Planes
from napari_gcbd.progress import Monitor

MANY_CHANNELS = 10  # a choice: more than most microscopes have


def announce(images: Sequence[Planes], monitor: Monitor, fitting: bool = True) -> None:
    """Each sentence is said once, however many stages an image goes through."""
    said: set[str] = set()
    for image in (image.stored for image in images):
        for sentence in _sentences(image, fitting):
            if sentence not in said | image.announced:
                monitor.note(sentence)
            said.add(sentence)
            image.announced.add(sentence)


def _sentences(image: Planes, fitting: bool) -> Iterator[str]:
    if fitting and image.guessed and len(image.shape) > 2:
        yield f"Shape {image.shape} is taken as axes {image.axes} (Q: planes, S: colour)."
    if fitting and image.channels >= MANY_CHANNELS:
        yield (
            f"There are {image.channels} channels, and each is fitted alone. If they are frames or "
            f"slices, as in many ImageJ files, give the axes as {_without_channels(image.axes)}: "
            "that is faster, and better."
        )
    for name in image.stale:
        yield f"The layer's metadata[{name!r}] does not have the image's shape, and is ignored."
    if image.is_mosaic:
        yield _of_mosaic(image.declared_mosaic)


def _without_channels(axes: str) -> str:
    return axes.replace(
        "C", next(letter for letter in "TZQ" if letter not in axes or letter == "Q")
    )


def _of_mosaic(declared: str | bool | None) -> str:
    if isinstance(declared, str):
        cause = f"The header says that this is a raw colour mosaic ({declared[:16]!a})."
    elif declared:
        cause = "This is taken as a raw colour mosaic, as asked."
    else:
        cause = "The pixels show a 2×2 pattern, as a raw colour mosaic does."
    return f"{cause} Its four sites are denoised as channels, and the result is still a mosaic."
