"""An output is made by one run, from one unchanged input, and replaces only what was meant."""

import errno
import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import filelock
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

import napari_gcbd as gcbd
from napari_gcbd.files import lazy as lazy_arrays
from napari_gcbd.files.atomic import whole_file
from napari_gcbd.files.claims import claimed
from napari_gcbd.files.limits import check_space

SUFFIXES = [".tif", ".fits", ".zarr"]
UNCOMPRESSED = [".tif", ".fits", ".h5", ".mrc"]
ONES = gcbd.Image(np.ones((4, 8, 9), np.float32), "ZYX")
TWOS = replace(ONES, data=ONES.data * 2)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def names():
    return sorted(path.name for path in Path().iterdir())


def refused(reason, path, images=TWOS, overwrite=True):
    before = contents()
    with pytest.raises(gcbd.GCBDError, match=reason):
        gcbd.write(path, images, overwrite=overwrite)
    assert contents() == before


def interrupted(image, action):
    """The image, with `action` called just before its third plane is read."""

    class Interrupted:
        shape, dtype = image.data.shape, image.data.dtype

        def __getitem__(self, box):
            if box[0].start == 2:
                action()
            return image.data[box]

    return replace(image, data=Interrupted())


def in_another_thread(function, *arguments, **options):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments, **options).exception()


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("spelling", ["new/../a", "new/er/../../a", "here/a", "deep/../../a", "to"])
def test_the_input_is_refused_however_it_is_spelled(suffix, spelling):
    gcbd.write(f"a{suffix}", ONES)
    Path("x/y").mkdir(parents=True)
    for link, target in (("here", "."), ("deep", "x/y"), (f"to{suffix}", f"a{suffix}")):
        Path(link).symlink_to(target)
    refused("never replaced", spelling + suffix, gcbd.read(f"a{suffix}"))


def test_a_hard_link_is_the_input():
    gcbd.write("a.tif", ONES)
    os.link("a.tif", "b.tif")
    refused("never replaced", "new/../b.tif", gcbd.read("a.tif"))


def test_case_is_ignored_on_a_drive_that_numbers_no_file(monkeypatch):
    gcbd.write("a.tif", ONES)
    images, system_stat = gcbd.read("a.tif"), Path.stat

    def share_stat(path, **options):
        status = system_stat(path.with_name("a.tif") if path.name == "A.TIF" else path, **options)
        return os.stat_result((status[0], 0, *status[2:]))

    monkeypatch.setattr(Path, "stat", share_stat)
    refused("never replaced", "A.TIF", images)


def test_a_store_that_holds_a_link_to_the_input_is_kept():
    gcbd.write("a.tif", ONES)
    gcbd.write("out.zarr", ONES)
    Path("out.zarr/a.tif").symlink_to("../a.tif")
    refused("never replaced", "out.zarr", gcbd.read("out.zarr/a.tif"))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_what_exists_is_found_however_it_is_spelled(suffix):
    gcbd.write(f"new/../a{suffix}", ONES)
    assert names() == [f"a{suffix}"]
    refused("exists", f"new/../a{suffix}", overwrite=False)
    Path(f"dangling{suffix}").symlink_to("unplugged")
    refused("exists", f"dangling{suffix}", overwrite=False)
    Path(f"a{suffix}").chmod(0o555)
    refused("write-protected", f"a{suffix}")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_overwriting_a_link_keeps_what_it_led_to(suffix):
    gcbd.write(f"a{suffix}", ONES)
    Path(f"latest{suffix}").symlink_to(f"a{suffix}")
    gcbd.write(f"latest{suffix}", TWOS, overwrite=True)
    assert [gcbd.read(name)[0].data.mean() for name in names()] == [1, 2]


@pytest.mark.parametrize("name", ["loop.tif", "loop.tif/a.tif", "loop.tif/a.zarr"])
def test_a_loop_of_links_gets_a_sentence(name):
    Path("loop.tif").symlink_to("loop.tif")
    refused("form a loop", name)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_of_two_writers_the_first_wins_whole(suffix):
    errors = []

    def second():
        errors.append(in_another_thread(gcbd.write, f"new/../out{suffix}", TWOS, overwrite=True))

    gcbd.write(f"out{suffix}", interrupted(ONES, second))
    assert "Another run is writing" in str(errors[0])
    assert_array_equal(gcbd.read(f"out{suffix}")[0].data, ONES.data)
    assert names() == [f"out{suffix}"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_on_a_drive_without_locks_one_writer_still_wins_whole(suffix, monkeypatch):
    def no_locks(*_, **__):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(filelock.FileLock, "acquire", no_locks)
    first = interrupted(ONES, lambda: in_another_thread(gcbd.write, f"out{suffix}", TWOS))
    with pytest.raises(gcbd.GCBDError):
        gcbd.write(f"out{suffix}", first)
    assert_array_equal(gcbd.read(f"out{suffix}")[0].data, TWOS.data)


def test_what_a_killed_run_left_is_cleared_by_the_next():
    Path("out").mkdir()
    with whole_file(Path("out/a.tif"), overwrite=False) as scratch:
        scratch.write_text("half")
        shutil.copytree("out", "killed")
    gcbd.write("killed/a.tif", ONES)
    assert list(Path("killed").iterdir()) == [Path("killed/a.tif")]


def test_a_claim_that_comes_to_nothing_leaves_no_folder():
    with claimed(Path("new/er/a.tif")):
        assert Path("new/er").is_dir()
    assert not names()


@pytest.mark.skipif(os.name == "nt", reason="modes do not show a Windows ACL")
def test_scratch_folders_are_ordinary_ones():
    """On Windows, a folder made with mode 0o700 gives its files an owner-only ACL for good."""
    Path("ordinary").mkdir()
    with whole_file(Path("a.tif"), overwrite=False) as scratch:
        scratch.touch()
        modes = [stat.S_IMODE(f.stat().st_mode) for f in (scratch.parent, Path("ordinary"))]
    assert modes[0] == modes[1]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("change", ["renamed", "saved again"])
def test_a_lazy_image_is_not_read_once_its_file_has_changed(suffix, change):
    gcbd.write(name := f"in{suffix}", ONES)
    (image,) = gcbd.read(name, lazy=True)
    Path(name).rename("elsewhere")
    if change == "saved again":
        gcbd.write(name, TWOS)
    with pytest.raises(gcbd.GCBDError, match="moved or changed"):
        image.data[0]


def test_a_chunk_that_goes_midway_gives_no_output():
    gcbd.write("in.zarr", ONES)
    image = interrupted(gcbd.read("in.zarr", lazy=True)[0], Path("in.zarr/0/c/3/0/0").unlink)
    with pytest.raises(gcbd.GCBDError, match="moved or changed"):
        gcbd.write("out.tif", image)
    assert names() == ["in.zarr"]


@pytest.mark.parametrize("layout", [{"zarr_format": 2}, {}, {"shards": (1, 8, 9)}])
def test_chunks_that_are_missing_from_the_start_get_a_note(layout):
    array = zarr.create_array("a.zarr", data=ONES.data, chunks=(1, 4, 9), **layout)
    assert not gcbd.read("a.zarr")[0].notes
    array[1] = 0
    (note,) = gcbd.read("a.zarr")[0].notes
    assert note.startswith("1 of its 4 chunks" if "shards" in layout else "2 of its 8 chunks")


def test_our_own_blank_chunks_are_not_missing():
    gcbd.write("a.zarr", replace(ONES, data=ONES.data * 0))
    assert not gcbd.read("a.zarr")[0].notes
    Path("a.zarr/0/c/3/0/0").unlink()
    assert "1 of its 4 chunks" in gcbd.read("a.zarr")[0].notes[0]


@pytest.mark.parametrize("other", ["tracks", "labels/cells", "notes.txt", "0/notes.txt", "a/b.csv"])
def test_a_store_that_holds_more_than_an_image_is_not_overwritten(other):
    gcbd.write("out.zarr", ONES)
    if "." in other:
        Path("out.zarr", other).parent.mkdir(exist_ok=True)
        Path("out.zarr", other).write_text("mine")
    else:
        zarr.open_group("out.zarr").create_array(other, data=np.eye(3))
    refused(f"also holds {other}", "out.zarr")


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_group_of_arrays_is_not_overwritten_and_a_bare_array_is(zarr_format):
    zarr.open_group("group.zarr", zarr_format=zarr_format).create_array("0", data=np.eye(3))
    refused("also holds 0", "group.zarr")
    zarr.create_array("bare.zarr", data=np.eye(3), zarr_format=zarr_format)
    Path("bare.zarr/.DS_Store").touch()
    gcbd.write("bare.zarr", TWOS, overwrite=True)
    assert_array_equal(gcbd.read("bare.zarr")[0].data, TWOS.data)


def test_several_images_give_way_only_to_as_many():
    gcbd.write("out.zarr", [ONES, ONES])
    refused("also holds 1", "out.zarr")
    gcbd.write("out.zarr", [TWOS, TWOS], overwrite=True)
    assert [image.data.mean() for image in gcbd.read("out.zarr")] == [2, 2]


def test_labels_that_came_from_the_input_are_replaced_until_they_are_edited():
    gcbd.write("in.zarr", ONES)
    zarr.open_group("in.zarr").create_array("labels/cells", data=np.eye(3))
    for _ in range(2):
        gcbd.write("out.zarr", gcbd.read("in.zarr"), overwrite=True)
    zarr.open_array("out.zarr/labels/cells")[0] = np.arange(3)
    refused("also holds labels/cells", "out.zarr", gcbd.read("in.zarr"))


def test_what_is_added_to_a_store_midway_is_kept():
    gcbd.write("out.zarr", ONES)
    with pytest.raises(gcbd.GCBDError, match=r"also holds notes\.txt"):
        gcbd.write("out.zarr", interrupted(TWOS, Path("out.zarr/notes.txt").touch), overwrite=True)
    assert (names(), gcbd.read("out.zarr")[0].data.mean()) == (["out.zarr"], 1)


@pytest.mark.parametrize("suffix", UNCOMPRESSED)
def test_a_disk_that_has_filled_gets_a_sentence_and_keeps_the_old_output(suffix, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    gcbd.write(f"a{suffix}", ONES)
    monkeypatch.setattr(os, "posix_fallocate", full, raising=False)
    refused("No space left", f"a{suffix}")


@pytest.mark.skipif(not hasattr(os, "posix_fallocate"), reason="this system reserves no space")
@pytest.mark.parametrize("suffix", UNCOMPRESSED)
def test_the_space_for_all_planes_is_taken_with_the_first(suffix):
    stack, taken = gcbd.Image(np.ones((64, 128, 128), np.float32), "ZYX"), []

    def measure():
        taken.append(512 * next(Path().glob(f".gcbd-*/a{suffix}")).stat().st_blocks)

    gcbd.write(f"a{suffix}", interrupted(stack, measure))
    assert taken[0] >= stack.data.nbytes


def test_a_small_need_is_given_in_a_small_unit(monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=12_300)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(gcbd.GCBDError, match=r"needs 4\.2 MB, and its disk has 12\.3 kB free"):
        check_space(Path("a.tif"), 2**22)


@pytest.mark.parametrize("gap", [1, 8, 64, 2**14])
def test_any_box_of_raw_pixels_is_written_and_read(gap, monkeypatch):
    monkeypatch.setattr(lazy_arrays, "_SKIP_FROM_BYTES", gap)
    rng, expected = np.random.default_rng(0), np.zeros((3, 5, 7, 2), ">u2")
    Path("raw").write_bytes(b"header" + expected.tobytes())
    raw = lazy_arrays.RawArray(Path("raw"), 6, expected.shape, expected.dtype)
    for _ in range(40):
        box = tuple(slice(*sorted(rng.choice(n + 1, 2, replace=False))) for n in expected.shape)
        assert_array_equal(raw[box], expected[box])
        raw[box] = expected[box] = rng.integers(0, 2**16, expected[box].shape)
    assert Path("raw").read_bytes() == b"header" + expected.tobytes()
