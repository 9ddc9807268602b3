import numpy as np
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
