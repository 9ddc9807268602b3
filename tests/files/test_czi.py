import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pylibCZIrw import czi

import napari_gcbd as gcbd


def test_each_scene_is_an_image_with_its_planes_in_order(tmp_path, pixels, lazy):
    scenes = pixels((2, 2, 3, 8, 9))
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for scene, t, z in np.ndindex(scenes.shape[:3]):
            plane = {"T": t, "Z": z, "C": 0}
            file.write(scenes[scene, t, z], location=(100 * scene, 5), plane=plane, scene=scene)
        file.write_metadata(scale_x=1e-7, scale_y=1e-7, scale_z=3e-7)
    for image, scene in zip(gcbd.read(tmp_path / "a.czi", lazy=lazy), scenes, strict=True):
        assert (image.axes, image.scale) == ("TZYX", (1, 0.3, 0.1, 0.1))
        assert_array_equal(image.data[1:, 1:, 2:, 3:], scene[1:, 1:, 2:, 3:])


@pytest.mark.parametrize("channels", [[1], [1, 2]])
def test_indices_need_not_begin_at_zero(tmp_path, pixels, channels, lazy):
    data = pixels((3, len(channels), 8, 9))
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for t, c in np.ndindex(data.shape[:2]):
            file.write(data[t, c], plane={"T": 5 + t, "Z": 2, "C": channels[c]})
    (image,) = gcbd.read(tmp_path / "a.czi", lazy=lazy)
    assert image.axes == ("TCYX" if len(channels) > 1 else "TYX")
    assert_array_equal(image.data, data.squeeze())
