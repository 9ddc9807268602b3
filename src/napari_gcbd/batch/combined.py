"""`--combine`: a batch's inputs become one, with a deep image for each image of a file."""

from collections.abc import Sequence

import numpy as np

from napari_gcbd.batch.inputs import Batch, Item
from napari_gcbd.batch.options import BatchOptions
from napari_gcbd.combining.deep import Combination
from napari_gcbd.errors import GCBDError


def check_switches(options: BatchOptions) -> None:
    if not (options.combine or options.register):
        raise GCBDError("--no-register is about frames to combine. Add --combine, or leave it out.")
    if options.combine and (options.variance or options.keep_dtype):
        raise GCBDError(
            "A combined image has a noise of its own, and is finer than its frames' type. With "
            "--combine, leave out --variance and --keep-dtype."
        )


def gather(batch: Batch) -> list[Combination]:
    """Leaves the batch one item, whose images have no pixels yet."""
    if batch.failed:
        raise GCBDError("Nothing was combined. Mend the inputs named above, or leave them out.")
    first = batch.items[0]
    for item in batch.items:
        if len(item.planes) != len(first.planes):
            raise GCBDError(
                f"{item.source.name} holds {len(item.planes)} images, and {first.source.name} "
                f"{len(first.planes)}. Leave one of them out, or choose an image with --dataset."
            )
    each = zip(*(item.planes for item in batch.items), strict=True)
    combinations = [Combination(frames) for frames in each]
    first.images = [c.image(np.broadcast_to(np.zeros((), c.dtype), c.shape)) for c in combinations]
    batch.items = [first]
    return combinations


def combine(item: Item, combinations: Sequence[Combination], options: BatchOptions) -> None:
    item.planes = [own.run(options.register, **options.hooks) for own in combinations]
    item.images = [planes.source for planes in item.planes]
