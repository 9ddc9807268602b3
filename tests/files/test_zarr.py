from dataclasses import replace

import numpy as np
import ome_types
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from yaozarrs import validate_zarr_store

import napari_gcbd as gcbd


def ome_of(path):
    attributes = zarr.open_group(path, mode="r").attrs.asdict()
    return attributes.get("ome", attributes)


@pytest.fixture(params=[2, 3], ids=["0.4", "0.5"])
def store(request, tmp_path, pixels):
    """Two levels, display settings and a label image."""
    group = zarr.open_group(tmp_path / "in.zarr", mode="w", zarr_format=request.param)
    data, datasets = pixels((2, 21, 30)), []
    for path, step in (("s0", 1), ("s1", 2)):
        group.create_array(path, data=data[:, ::step, ::step], chunks=(1, 8, 8))
        scale = {"type": "scale", "scale": [1, 0.1 * step, 0.1 * step]}
        shift = {"type": "translation", "translation": [0, 5, 7]}
        datasets.append({"path": path, "coordinateTransformations": [scale, shift]})
    axes = [{"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "yx"]
    channels = [{"label": "DAPI", "color": "0000FF"}, {"label": "GFP", "color": "00FF00"}]
    ome = {"multiscales": [{"axes": axes, "datasets": datasets}], "omero": {"channels": channels}}
    group.attrs.update({"sample": "a"} | (ome if request.param == 2 else {"ome": ome}))
    group.create_group("labels").create_array("cells", data=np.eye(3))
    return tmp_path / "in.zarr"


def test_an_image_keeps_its_version_description_and_labels(store, tmp_path, pixels, lazy):
    (image,) = gcbd.read(store, lazy=lazy)
    assert (image.axes, image.scale, image.translate) == ("CYX", (1, 0.1, 0.1), (0, 5, 7))
    gcbd.write(tmp_path / "out.zarr", image)
    old, new = (zarr.open_group(path, mode="r") for path in (store, tmp_path / "out.zarr"))
    assert (new.metadata.zarr_format, new.attrs["sample"]) == (old.metadata.zarr_format, "a")
    assert ome_of(tmp_path / "out.zarr")["omero"] == ome_of(store)["omero"]
    assert_array_equal(new["0"], pixels((2, 21, 30)))
    assert_array_equal(new["labels/cells"], np.eye(3))


def test_coarse_levels_are_made_from_the_new_pixels(store, tmp_path, pixels):
    data = pixels((2, 21, 30), "float32")
    data[0, 0, 0] = np.nan
    gcbd.write(tmp_path / "out.zarr", replace(gcbd.read(store)[0], data=data))
    padded = np.pad(data, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
    means = np.nanmean(padded.reshape(2, 11, 2, 15, 2), (2, 4))
    assert_allclose(gcbd.read(tmp_path / "out.zarr")[0].levels[0], means, atol=1e-3)
    coarse = ome_of(tmp_path / "out.zarr")["multiscales"][0]["datasets"][1]
    scale, shift = coarse["coordinateTransformations"]
    assert (scale["scale"], shift["translation"]) == ([1, 0.2, 0.2], [0, 5.05, 7.05])


def test_axes_take_the_order_that_the_format_fixes(tmp_path, pixels):
    data = pixels((3, 2, 1, 8, 9))
    gcbd.write(tmp_path / "a.zarr", gcbd.Image(data, "ZCQYX", scale=(0.3, 1, 1, 0.1, 0.2)))
    (image,) = gcbd.read(tmp_path / "a.zarr")
    assert (image.axes, image.scale) == ("CZYX", (1, 0.3, 0.1, 0.2))
    assert_array_equal(image.data, data[:, :, 0].swapaxes(0, 1))


def test_a_bare_array_stays_bare(tmp_path, pixels):
    data = pixels((8, 9, 2))
    zarr.create_array(tmp_path / "in.zarr", data=data, dimension_names=["y", "x", "time"])
    gcbd.write(tmp_path / "out.zarr", gcbd.read(tmp_path / "in.zarr"))
    assert gcbd.read(tmp_path / "out.zarr")[0].axes == "YXT"
    assert_array_equal(zarr.open_array(tmp_path / "out.zarr"), data)


def test_a_folder_of_other_things_is_never_overwritten(tmp_path, pixels):
    (tmp_path / "a.zarr").mkdir()
    (tmp_path / "a.zarr" / "thesis.txt").write_text("mine")
    with pytest.raises(gcbd.GCBDError, match="not a Zarr store"):
        gcbd.write(tmp_path / "a.zarr", gcbd.Image(pixels((4, 5)), "YX"), overwrite=True)
    assert (tmp_path / "a.zarr" / "thesis.txt").read_text() == "mine"


def test_nothing_is_written_inside_the_input(store):
    with pytest.raises(gcbd.GCBDError, match="never replaced"):
        gcbd.write(store / "clean.zarr", gcbd.read(store))


@pytest.mark.parametrize(
    ("axes", "shape"), [("YX", (8, 9)), ("YXS", (8, 9, 3)), ("QZCYX", (2, 3, 2, 8, 9))]
)
def test_an_image_is_valid_ome_zarr(tmp_path, pixels, axes, shape):
    units = tuple("micrometer" if letter in "ZYX" else "pixel" for letter in axes)
    image = gcbd.Image(pixels(shape), axes, units=units, channel_names=("a", "b"))
    coarse = np.empty([-(-n // 2) if a in "YX" else n for a, n in zip(axes, shape, strict=True)])
    gcbd.write(tmp_path / "a.zarr", replace(image, levels=(coarse,)))
    validate_zarr_store(tmp_path / "a.zarr")


def test_several_images_are_listed_and_described_in_ome_xml(tmp_path, pixels):
    units = ("second", "pixel", "micrometer", "micrometer")
    movie = gcbd.Image(pixels((3, 2, 8, 9), "f4"), "QCYX", "<é>", (2, 1, 0.5, 0.5), units)
    images = [replace(movie, channel_names=("a", "b")), gcbd.Image(pixels((4, 5, 3), "i8"), "YXS")]
    for _ in range(2):
        gcbd.write(tmp_path / "a.zarr", images, overwrite=True)
    validate_zarr_store(tmp_path / "a.zarr")
    assert ome_of(tmp_path / "a.zarr" / "OME")["series"] == ["0", "1"]
    first, second = ome_types.from_xml(
        tmp_path / "a.zarr/OME/METADATA.ome.xml", validate=True
    ).images
    assert (first.name, first.pixels.physical_size_x, second.pixels.size_c) == ("<é>", 0.5, 3)
    assert [channel.name for channel in first.pixels.channels] == ["a", "b"]


def write_0_6(path, data, version="0.6", **more):
    axes = [{"name": "t", "type": "time", "unit": "second"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    steps = [{"type": "scale", "scale": [2, 3, 0.5, 0.5]}]
    steps += [{"type": "translation", "translation": [0, 0, 10, 20]}]
    transform = {"type": "sequence", "transformations": steps}
    transform |= {"input": {"path": "0"}, "output": {"name": "intrinsic"}}
    systems = [{"name": "atlas", "axes": axes[1:]}, {"name": "intrinsic", "axes": axes}]
    level = {"path": "0", "coordinateTransformations": [transform]}
    pyramid = {"coordinateSystems": systems, "datasets": [level], **more}
    attributes = {"ome": {"version": version, "multiscales": [pyramid]}}
    zarr.create_group(path, attributes=attributes).create_array("0", data=data)
    return path


@pytest.mark.parametrize("version", ["0.6", "0.6rc0"])
def test_version_0_6_is_read_and_written(tmp_path, pixels, version):
    data, out = pixels((5, 4, 8, 9)), tmp_path / "out.zarr"
    (image,) = gcbd.read(write_0_6(tmp_path / "a.zarr", data, version))
    assert (image.axes, image.scale, image.translate) == ("TZYX", (2, 3, 0.5, 0.5), (0, 0, 10, 20))
    assert (image.units, image.notes) == (("second", *["micrometer"] * 3), ())
    for _ in range(2):
        gcbd.write(out, image, overwrite=True)
    (old,), (new,) = (ome_of(path)["multiscales"] for path in (tmp_path / "a.zarr", out))
    assert (ome_of(out)["version"], new["datasets"]) == ("0.6", old["datasets"])
    assert new["coordinateSystems"] == old["coordinateSystems"][1:]
    assert_array_equal(gcbd.read(out)[0].data, data)


def test_a_transform_that_is_not_read_is_named(tmp_path, pixels):
    turn = {"type": "affine", "affine": np.eye(5)[1:4].tolist()}
    turn |= {"input": {"name": "intrinsic"}, "output": {"name": "atlas"}}
    write_0_6(tmp_path / "a.zarr", pixels((5, 4, 8, 9)), coordinateTransformations=[turn])
    (image,) = gcbd.read(tmp_path / "a.zarr")
    assert image.scale == (2, 3, 0.5, 0.5)
    assert image.notes == ("Not read, and so not in a result: its affine transform.",)


@pytest.mark.parametrize("version", ["0.7", "0.9.dev1", "0.10", "1.0"])
def test_an_unknown_version_is_refused(tmp_path, pixels, version):
    write_0_6(tmp_path / "a.zarr", pixels((5, 4, 8, 9)), version)
    zarr.create_group(tmp_path / "b.zarr", attributes={"ome": {"version": version, "nodes": []}})
    for name in ("a.zarr", "b.zarr"):
        with pytest.raises(gcbd.GCBDError, match=f"is OME-Zarr '{version}', and only 0.1 to 0.6"):
            gcbd.read(tmp_path / name)


@pytest.mark.parametrize(("shape", "axes"), [((2, 3, 4, 8, 9), "TCZYX"), ((3, 4, 8, 9), "QQYX")])
def test_unlisted_axes_have_names_only_as_the_first_versions_fix_them(
    tmp_path, pixels, shape, axes
):
    attributes = {"multiscales": [{"version": "0.2", "datasets": [{"path": "0"}]}]}
    group = zarr.create_group(tmp_path / "a.zarr", zarr_format=2, attributes=attributes)
    group.create_array("0", data=pixels(shape))
    assert gcbd.read(tmp_path / "a.zarr")[0].axes == axes


FIELDS = ["A/1/0", "A/1/1", "B/2/0"]


@pytest.fixture(params=[2, 3], ids=["0.4", "0.5"])
def plate(request, tmp_path, pixels):
    def attributes(**ome):
        return {"ome": {"version": "0.5", **ome}} if request.param == 3 else ome

    wells = [{"path": "A/1", "rowIndex": 0, "columnIndex": 0}]
    wells += [{"path": "B/2", "rowIndex": 1, "columnIndex": 1}]
    grid = {"rows": [{"name": "A"}, {"name": "B"}], "columns": [{"name": "1"}, {"name": "2"}]}
    root = zarr.open_group(tmp_path / "in.zarr", mode="w", zarr_format=request.param)
    root.attrs.update(attributes(plate={"name": "screen", "wells": wells, **grid}), barcode="7")
    for well, fields in (("A/1", "01"), ("B/2", "0")):
        listed = {"images": [{"path": field} for field in fields]}
        root.create_group(well, attributes=attributes(well=listed))
    axes = [{"name": name, "type": "space"} for name in "yx"]
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1]}]}
    for number, place in enumerate(FIELDS):
        ome = attributes(multiscales=[{"axes": axes, "datasets": [level]}])
        root.create_group(place, attributes=ome).create_array("0", data=pixels((8, 9)) + number)
    return tmp_path / "in.zarr"


@pytest.mark.parametrize(("chosen", "wells"), [([0, 1, 2], ["A/1", "B/2"]), ([1, 0], ["A/1"])])
def test_a_plate_stays_one(plate, tmp_path, pixels, chosen, wells):
    images, out = gcbd.read(plate), tmp_path / "out.zarr"
    for _ in range(2):
        gcbd.write(out, [images[number] for number in chosen], overwrite=True)
    validate_zarr_store(out)
    assert [well["path"] for well in ome_of(out)["plate"]["wells"]] == wells
    root = zarr.open_group(out, mode="r")
    assert (ome_of(out)["plate"]["name"], root.attrs["barcode"]) == ("screen", "7")
    assert len(gcbd.read(out)) == len(chosen)
    for number in chosen:
        assert_array_equal(root[FIELDS[number]]["0"], pixels((8, 9)) + number)


def test_one_field_of_a_plate_is_a_plain_image(plate, tmp_path):
    gcbd.write(tmp_path / "out.zarr", gcbd.read(plate)[2])
    validate_zarr_store(tmp_path / "out.zarr")
    assert "multiscales" in ome_of(tmp_path / "out.zarr")
