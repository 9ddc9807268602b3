"""Reading the science images of a FITS file, with astropy's values."""

import errno
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from astropy.io import fits

from napari_gcbd.errors import GCBDError, listed
from napari_gcbd.files.datasets import named
from napari_gcbd.files.fits.extensions import Extension, Role, extensions_of, science_among
from napari_gcbd.files.fits.meaning import description, forget_mosaic
from napari_gcbd.files.fits.quality import quality
from napari_gcbd.files.fits.source import Unpacked, cut, fetch, has_blanks, open_bytes, opened
from napari_gcbd.files.image import Image, Origin
from napari_gcbd.files.lazy import LazyArray
from napari_gcbd.files.limits import check_holds, check_piece, check_shape
from napari_gcbd.files.paths import stamp


@dataclass(frozen=True)
class FitsOrigin(Origin):
    index: int  # of the HDU
    count: int  # of the file's HDUs
    header: fits.Header
    stamp: str
    axes: str  # as the header gives them

    def combined(self, files: tuple[Path, ...], shape: tuple[int, ...], count: int) -> Origin:
        """The other extensions describe one frame, and stay behind. The primary's cards come."""
        if shape[-2:] != self.shape[-2:]:
            return Origin(files, shape)
        header = self.header.copy()
        if self.index and stamp(self.files[:1]) == self.stamp:
            with opened(self.files[0]) as hdus:
                header.extend(hdus[0].header, unique=True)
        forget_mosaic(header)
        header["NCOMBINE"] = count, "frames in this mean"
        return replace(self, files=files, shape=shape, index=0, count=1, header=header)


def read(path: Path, dataset: str | None = None) -> list[Image]:
    try:
        return _read(path, dataset)
    except OSError as error:
        if error.errno != errno.EINVAL:  # from astropy's seek to the end of the claimed pixels
            raise
        raise GCBDError(
            f"The header of {path} claims more than a file can hold, and past the limit of 2^42 "
            "pixels. The file is probably damaged: copy it again."
        ) from error


def _read(path: Path, dataset: str | None) -> list[Image]:
    unpacked, version = Unpacked(path), stamp([path])
    with opened(unpacked()) as hdus:
        extensions = extensions_of(hdus)  # before astropy reads pixels, and edits the headers
        _check_sizes(path, hdus, extensions)
        chosen, file_notes = _chosen(path, hdus, extensions, dataset)
        _check_whole(path, unpacked())
        images = []
        for one in chosen:
            fields = description(one.header, hdus[0].header, one.shape)
            maps, map_notes = quality(one, extensions, hdus, unpacked)
            fields["notes"] += (*map_notes, *(file_notes if one is chosen[0] else ()))
            origin = FitsOrigin(
                (path,), one.shape, one.index, len(hdus), one.header, version, fields["axes"]
            )
            data = _pixels(one, hdus, unpacked)
            images.append(Image(data, name=one.label, **fields, **maps, origin=origin))
        return images


def _pixels(extension: Extension, hdus: fits.HDUList, unpacked: Unpacked) -> LazyArray:
    blanks, corner = has_blanks(extension.header), (slice(0, 1),) * len(extension.shape)
    read_box = partial(fetch, unpacked, extension.index, blanks)
    first = read_box(corner) if blanks else cut(hdus[extension.index], corner)
    return LazyArray(unpacked.source, extension.shape, first.dtype, read_box)


def _chosen(
    path: Path, hdus: fits.HDUList, extensions: Sequence[Extension], dataset: str | None
) -> tuple[list[Extension], list[str]]:
    """The HDUs to denoise, and notes on the choice."""
    if dataset is not None and extensions:
        shapes = {one.label.upper(): one.shape for one in extensions}
        labels = named(path, shapes, dataset.upper(), separator=",")
        return [one for one in extensions if one.label.upper() in labels], []
    if science := science_among(extensions):
        doubtful = [
            one.label for one in extensions if not one.role.describes and one not in science
        ]
        kinds = {tuple(filter(str.isalpha, one.stem)) for one in science}
        if science[0].role is Role.UNKNOWN and len(kinds) > 1:
            return science, [
                f"No extension is marked as science, so {listed([one.label for one in science])} "
                "are all taken for it. To choose, name one (--dataset in the shell, dataset= in "
                "Python)."
            ]
        if not doubtful:
            return science, []
        return science, [
            f"Not known to be science, and so not denoised: {listed(doubtful)}. A FITS output "
            "takes a copy. To denoise one, name it (--dataset in the shell, dataset= in Python)."
        ]
    serves_a_table = any(not hdu.is_image for hdu in hdus) and all(
        one.role is Role.OTHER for one in extensions
    )
    if not extensions or serves_a_table:
        raise GCBDError(f"{path} holds no image: {_contents(hdus)}. Choose a file that does.")
    labels = [one.label for one in extensions]
    return list(extensions), [
        f"The file holds only {listed(labels)}, which by name is no science image."
    ]


def _contents(hdus: fits.HDUList) -> str:
    if any(isinstance(hdu, fits.GroupsHDU) for hdu in hdus):
        return "it has random groups (interferometer visibilities)"
    if others := [one.label for one in extensions_of(hdus)]:
        return f"it has only tables, and {listed(others)} to describe them"
    if any(hdu.is_image and len(hdu.shape) == 1 for hdu in hdus):
        return "its data have one axis, as a spectrum does"
    if any(not hdu.is_image for hdu in hdus):
        return "it has only tables"
    return "it has a header and no pixels"


def _check_sizes(path: Path, hdus: fits.HDUList, extensions: Sequence[Extension]) -> None:
    for one in extensions:
        check_shape(path, one.shape)
        if isinstance(hdus[one.index], fits.CompImageHDU):
            check_piece(path, hdus[one.index].tile_shape, abs(one.header["BITPIX"]) // 8)


def _check_whole(path: Path, plain: Path) -> None:
    with opened(plain, disable_image_compression=True) as hdus:
        claimed = hdus[-1].fileinfo()["datLoc"] + hdus[-1].size
    with open_bytes(plain) as file:
        check_holds(path, claimed, file.seek(0, 2))
