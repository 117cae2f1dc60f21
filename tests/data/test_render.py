import numpy as np
import pytest

from flowiid.data.render import shapes
from flowiid.data.render.scene import Light, Part, Scene
from flowiid.data.render.tracer import render
from flowiid.data.render.writer import render_scene
from flowiid.data.textures import SIDE


def slab(centre, half_size, color):
    return Part(shapes.box().placed(centre, half_size), np.full((SIDE, SIDE, 3), color, np.float32))


def wall_seen_head_on(*parts, lights=(), sky=0.0):
    wall = slab((0, 0, -1), (50, 50, 1), 0.5)
    scene = Scene(np.array([0, 0, 1.0]), np.zeros(3), 90, [wall, *parts], list(lights), np.full(3, sky))
    return render(scene, 32, np.random.default_rng(0))[0]


def test_direct_light_follows_the_cosine_and_inverse_square_laws():
    image = wall_seen_head_on(lights=[Light(np.array([0, 0, 2.0]), 1e-3, np.array([4.0, 2, 1]))])
    x = (np.arange(32) + 0.5) / 16 - 1
    squared = 4 + x[:, None] ** 2 + x**2
    np.testing.assert_allclose(image, 0.5 * (2 / squared**1.5)[..., None] * [4, 2, 1], rtol=0.01)


def test_an_even_sky_gives_the_albedo():
    np.testing.assert_allclose(wall_seen_head_on(sky=1.0), 0.5, rtol=1e-3)


def test_shadows_are_cast_and_colour_bounces_into_them():
    lamp = Light(np.array([0, 0, 6.0]), 1e-3, np.full(3, 36.0))
    image = wall_seen_head_on(slab((5, 0, 3), (5, 10, 0.01), (0.9, 0.1, 0.1)), lights=[lamp])
    lit, shadowed = image[16, 8], image[16, 24]
    assert lit[1] == pytest.approx(0.5, rel=0.06)
    assert shadowed[1] < 0.02
    assert shadowed[0] > 5 * shadowed[1] > 0


def test_scenes_follow_their_seed():
    first, again, other = (render_scene("room", 0, 32, seed)[0] for seed in (3, 3, 4))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)
