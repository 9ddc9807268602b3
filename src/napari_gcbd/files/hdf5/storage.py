"""Where a data set's pixels lie. HDF5 gives zeros, and no error, for any that are not there."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py

from napari_gcbd.errors import GCBDError
from napari_gcbd.files.lazy import reading
from napari_gcbd.files.limits import check_piece


def checked_files(path: Path, dataset: h5py.Dataset) -> Iterator[Path]:
    """All that hold its pixels, at any remove. Refuses what could not be read whole."""
    yield (holder := Path(dataset.file.filename))
    if dataset.chunks:
        check_piece(path, dataset.chunks, dataset.dtype.itemsize)
    _check_filters(path, dataset)
    yield from _external_files(path, dataset)
    for source in dataset.virtual_sources() if dataset.is_virtual else ():
        found = holder if source.file_name == "." else _virtual_file(path, holder, source.file_name)
        with reading(found), h5py.File(found, "r") as file:
            if not _covers(file.get(source.dset_name), source):
                raise _incomplete(path, f"{source.dset_name} in {found}", "missing or cut short")
            yield from checked_files(path, file[source.dset_name])


def _check_filters(path: Path, dataset: h5py.Dataset) -> None:
    properties = dataset.id.get_create_plist()
    for code, *_ in map(properties.get_filter, range(properties.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            raise GCBDError(
                f"{path} is compressed with HDF5 filter {code}, which is not installed. Set "
                "HDF5_PLUGIN_PATH to a folder that holds it (the package hdf5plugin has most)."
            )


def _external_files(path: Path, dataset: h5py.Dataset) -> Iterator[Path]:
    """Raw files. HDF5 looks under HDF5_EXTFILE_PREFIX, or else in the working folder."""
    left = dataset.nbytes
    for name, offset, size in dataset.external or ():
        if not (held := min(size, left)):
            continue
        prefix = os.fsdecode(dataset.id.get_access_plist().get_efile_prefix())
        if not (file := Path(prefix, name).absolute()).is_file():
            raise GCBDError(
                f"{path} takes pixels from {file}, which is missing. Put it there, or set "
                "HDF5_EXTFILE_PREFIX to its folder."
            )
        if file.stat().st_size < offset + held:
            raise _incomplete(path, str(file), "cut short")
        left -= held
        yield file


def _virtual_file(path: Path, holder: Path, name: str) -> Path:
    places = (holder.parent / name, holder.parent / Path(name).name, Path(name).absolute())
    if (found := next(filter(Path.exists, places), None)) is None:
        raise GCBDError(f"{path} takes pixels from {name}, which is missing. Put it beside it.")
    return found


def _covers(held: Any, source: Any) -> bool:
    if not isinstance(held, h5py.Dataset):
        return False
    with suppress(RuntimeError):  # a selection with no end takes what there is
        if source.src_space.get_select_type() == h5py.h5s.SEL_ALL:
            return held.size >= source.vspace.get_select_npoints()
        if source.src_space.get_select_npoints():
            last = source.src_space.get_select_bounds()[1]
            return all(at < length for at, length in zip(last, held.shape, strict=True))
    return True


def _incomplete(path: Path, source: str, fault: str) -> GCBDError:
    return GCBDError(f"{path} takes pixels from {source}, which is {fault}. Copy that again.")
