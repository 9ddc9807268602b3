"""Reading and writing PNG. imagecodecs does it, because Pillow cuts 16-bit colour to 8 bits."""

import struct
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from napari_gcbd.errors import GCBDError
from napari_gcbd.files.atomic import check_writable, whole_file
from napari_gcbd.files.image import Image, Provenance
from napari_gcbd.files.lazy import LazyArray, decoded_whole
from napari_gcbd.files.limits import MAX_PIECE_BYTES, check_piece, size_in_bytes
from napari_gcbd.files.stream import fill

_TYPES = ("uint8", "uint16")
_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER_END = 33  # the signature and the IHDR chunk
_SAMPLES = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}  # by colour type


def read(path: Path) -> list[Image]:
    content = path.read_bytes()
    if not content.startswith(_SIGNATURE):
        raise ValueError("not a PNG file")
    width, height, bits, colour = struct.unpack(">IIBB", content[16:26])
    check_piece(path, (height, width, _SAMPLES[colour]), max(1, bits // 8))
    chunks = list(_chunks(content))
    if any(kind == b"acTL" for kind, _ in chunks):
        raise GCBDError(f"{path} is an animated PNG. Save its frames as a TIFF stack.")
    text = "\n".join(body.decode("latin-1") for kind, body in chunks if kind == b"tEXt")
    fetch = decoded_whole(path, _decode)
    pixels = fetch(())  # a palette or a transparent colour changes the samples that come out
    data = LazyArray(path, pixels.shape, pixels.dtype, fetch)
    return [Image(data, "YXS"[: data.ndim], provenance=Provenance.parse(text))]


def _decode(path: Path) -> NDArray:
    return imagecodecs.png_decode(path.read_bytes())


def _chunks(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    start = len(_SIGNATURE)
    while start + 8 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, start)
        yield kind, content[start + 8 : start + 8 + length]
        start += length + 12  # with its length, its kind and its checksum


def check(path: Path, images: Sequence[Image], overwrite: bool) -> None:
    check_writable(path, overwrite)
    image, dtype = images[0], np.dtype(images[0].data.dtype)
    planes = any(n > 1 for a, n in zip(image.axes, image.shape, strict=True) if a not in "YXS")
    if len(images) > 1 or planes or image.length("S") > 4:
        raise GCBDError(f"{path} can hold one grey or colour plane, and no stack. Write a .tif.")
    if dtype.name not in _TYPES:
        raise GCBDError(
            f"{path} cannot hold {dtype.name} values: PNG has only uint8 and uint16. Write a .tif "
            "or .fits file."
        )
    if size_in_bytes(image.data) > MAX_PIECE_BYTES:
        raise GCBDError(f"{path} would be past the limit of 2 GiB for a PNG. Write a .tif.")


def write(path: Path, images: Sequence[Image], overwrite: bool) -> None:
    (image,) = images
    order = [image.axes.index(letter) for letter in "YXS" if letter in image.axes]
    pixels = np.empty([image.shape[axis] for axis in order], np.dtype(image.data.dtype).name)
    fill(pixels, image, order)
    content = bytes(imagecodecs.png_encode(pixels))
    text = b"tEXtSoftware\0" + str(image.provenance or "napari-gcbd").encode()
    chunk = struct.pack(">I", len(text) - 4) + text + struct.pack(">I", zlib.crc32(text))
    with whole_file(path, overwrite) as scratch:
        scratch.write_bytes(content[:_HEADER_END] + chunk + content[_HEADER_END:])
