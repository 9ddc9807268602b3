"""Training uses what the layers of blocks hold."""

import numpy as np
import pytest

import napari_gcbd as gcbd
from napari_gcbd.plugin import stages


@pytest.fixture
def name(viewer, noisy, done):
    source = viewer.add_image(noisy(2, 64, 64), name="a", scale=(3, 0.5, 0.5), translate=(0, 9, 9))
    return done(stages.extract_blocks(viewer, source, "TYX"))


def rectangle(plane, top, left, bottom, right):
    corners = (top, left), (top, right), (bottom, right), (bottom, left)
    return np.array([(plane, *corner) for corner in corners], float)


def test_points_lie_on_their_blocks(viewer, name):
    source, points = viewer.layers
    centres = [(*p.plane, p.top + 7.5, p.left + 7.5) for p in gcbd.results[name].places]
    np.testing.assert_allclose(
        [points.data_to_world(point) for point in points.data],
        [source.data_to_world(centre) for centre in centres],
    )


def test_deleted_points_are_not_trained_on(viewer, name, done):
    points, places = viewer.layers[name], gcbd.results[name].places
    points.selected_data = set(np.flatnonzero(points.data[:, 0] == 0))
    points.remove_selected()
    noise = gcbd.results[done(stages.train_noise_model(name))]
    assert noise.blocks.places == [place for place in places if place.plane == (1,)] != places


def test_rectangles_and_added_points_give_blocks(viewer, name):
    shapes = gcbd.results.entry(name).start_drawing()
    shapes.add_rectangles(rectangle(1, 2.5, 4.5, 18.5, 28.5))
    viewer.layers[name].data = np.array([[0, 41, 33]])
    assert sorted(gcbd.results[name].places) == [
        gcbd.Region(0, (0,), 33, 25, 16, 16),
        gcbd.Region(0, (1,), 3, 5, 16, 16),
        gcbd.Region(0, (1,), 3, 13, 16, 16),
    ]


def test_other_shapes_are_refused(name):
    gcbd.results.entry(name).start_drawing().add_ellipses(rectangle(0, 0, 0, 40, 40))
    with pytest.raises(gcbd.GCBDError, match="not a rectangle"):
        stages.train_noise_model(name)


def test_no_block_left_is_a_sentence(viewer, name, until):
    viewer.layers[name].data = np.zeros((0, 3))
    job = stages.train_noise_model(name)
    until(lambda: job.state == "failed")
    assert job.error.startswith("No block is left")


def test_blocks_go_with_their_layer(viewer, name):
    viewer.layers.remove(name)
    assert name not in gcbd.results


def test_several_images_each_get_a_layer(viewer, noisy, done):
    images = [
        viewer.add_image(noisy(48, 48), name="a"),
        viewer.add_image(noisy(2, 40, 64), name="b"),
    ]
    blocks = gcbd.results[done(stages.extract_blocks(viewer, images))]
    counts = [len(viewer.layers[f"{name} blocks"].data) for name in "ab"]
    assert counts == np.bincount([place.image for place in blocks.places]).tolist()
