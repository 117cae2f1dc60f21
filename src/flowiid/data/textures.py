"""Random albedo textures, natural and print-like, for the renderer and for augmentation."""

import colorsys
import string

import cv2
import numpy as np
from numpy.random import Generator

from flowiid.imaging.color import Image

SIDE = 256


def random_color(rng: Generator) -> Image:
    """Return a linear albedo. Near-greys are common, since they are the ones that pass for shading."""
    saturation = rng.uniform(0, 0.15) if rng.random() < 0.35 else rng.uniform(0.1, 0.95)
    hue = rng.normal(0.08, 0.05) % 1 if rng.random() < 0.35 else rng.random()  # wood, earth and skin
    value = 0.03 + 0.87 * rng.random() ** 1.1
    return np.maximum(np.array(colorsys.hsv_to_rgb(hue, saturation, value), np.float32), 0.015)


def fractal_noise(rng: Generator, side: int, cells: int, decay: float = 0.5, stretch: int = 1) -> Image:
    """Return side×side noise of unit variance whose coarsest octave has `cells` cells across."""
    total, weight = np.zeros((side, side), np.float32), 1.0
    while cells <= side and weight > 0.02:
        grid = rng.standard_normal((cells + 1, max(cells // stretch, 1) + 1), np.float32)
        total += weight * cv2.resize(grid, (side, side), interpolation=cv2.INTER_CUBIC)
        cells, weight = 2 * cells, weight * decay
    return (total - total.mean()) / total.std()


def _palette(rng: Generator, count: int) -> Image:
    colors = np.stack([random_color(rng) for _ in range(count)])
    if rng.random() < 0.3:
        colors = colors[0] / colors[0].max() * rng.uniform(0.1, 0.9, (count, 1)) * rng.uniform(0.88, 1.1, (count, 3))
    return colors.astype(np.float32)


def _blend(rng: Generator, share: Image) -> Image:
    first, second = _palette(rng, 2)
    return first + np.clip(share, 0, 1)[..., None] * (second - first) * rng.uniform(0.3, 1)


def _plain(rng: Generator) -> Image:
    return np.tile(random_color(rng), (SIDE, SIDE, 1))


def _mottled(rng: Generator) -> Image:
    noise = fractal_noise(rng, SIDE, int(rng.choice([3, 6, 12, 32])), rng.uniform(0.4, 0.9))
    return _blend(rng, 0.5 + (noise - rng.uniform(-1, 1)) * rng.choice([0.2, 0.4, 1, 4]))


def _grain(rng: Generator) -> Image:
    noise = fractal_noise(
        rng, SIDE, int(rng.choice([4, 8, 24])), rng.uniform(0.3, 0.7), stretch=int(rng.choice([1, 8, 16]))
    )
    return _blend(rng, (0.5 + 0.5 * np.sin(noise * rng.uniform(1, 7))) ** rng.uniform(1, 4))


def _tiles(rng: Generator) -> Image:
    """Stripes, checks, planks and bricks."""
    height, width = rng.integers(6, 64), rng.choice([int(rng.integers(6, 64)), SIDE])
    y, x = np.mgrid[:SIDE, :SIDE]
    x = x + (y // height % 2) * (width // 2) * (rng.random() < 0.4 and width < SIDE)
    colors = _palette(rng, int(rng.integers(2, 5)))
    cells = np.indices((64, 64)).sum(axis=0) if rng.random() < 0.4 else rng.integers(0, 12, (64, 64))
    texture = colors[cells[y // height, x // width] % len(colors)]
    if rng.random() < 0.5:
        texture = 0.8 * colors[0] + 0.2 * texture
        joint = rng.integers(1, 4)
        texture[(y % height < joint) | (x % width < joint)] = random_color(rng)
    return texture


def _inked(rng: Generator, ground: Image, kinds: tuple[str, ...], count: int) -> Image:
    colors = _palette(rng, int(rng.integers(1, 6)))
    if rng.random() < 0.3:
        colors[0] = rng.choice([0.02, 0.06, 0.85])
    texture = np.ascontiguousarray(ground, np.float32)
    for _ in range(count):
        coverage = np.zeros((SIDE, SIDE), np.uint8)
        _draw(rng, coverage, str(rng.choice(kinds)))
        x, y, width, height = cv2.boundingRect(coverage)
        patch, ink = texture[y : y + height, x : x + width], colors[rng.integers(len(colors))]
        patch += (ink - patch) * (coverage[y : y + height, x : x + width, None] / np.float32(255))
    return texture


def _draw(rng: Generator, canvas: np.ndarray, kind: str) -> None:
    x, y = rng.integers(-10, SIDE, 2).tolist()
    reach = int(np.exp(rng.uniform(1.2, 4.2)))
    if kind == "text":
        font, scale = int(rng.integers(0, 8)), float(np.exp(rng.uniform(-1.2, 0.4)))
        for line in range(rng.integers(1, 5)):
            words = "".join(rng.choice(list(string.ascii_letters + "      0123"), rng.integers(3, 18)))
            origin = x - 40, y + int(32 * scale * line)
            cv2.putText(canvas, words, origin, font, scale, 255, 1 + int(scale * 1.8), cv2.LINE_AA)
    elif kind == "stroke":
        heading = rng.uniform(0, 6.3) + np.cumsum(rng.normal(rng.normal(0, 0.15), 0.25, rng.integers(4, 50)))
        path = np.cumsum(4 * np.stack([np.cos(heading), np.sin(heading)], 1), axis=0) + np.array([x, y])
        cv2.polylines(canvas, [(16 * path).astype(np.int32)], False, 255, int(rng.integers(1, 7)), cv2.LINE_AA, 4)
    elif kind == "disc":
        axes = reach, int(reach * rng.uniform(0.3, 1))
        cv2.ellipse(canvas, (x, y), axes, rng.uniform(0, 180), 0, 360, 255, int(rng.choice([-1, -1, 2])), cv2.LINE_AA)
    elif kind == "panel":
        cv2.rectangle(canvas, (x, y), (x + 2 * reach, y + int(rng.integers(3, 90))), 255, int(rng.choice([-1, -1, 2])))
    else:
        corners = rng.normal((x, y), reach, (rng.integers(3, 6), 2)).astype(np.int32)
        cv2.fillPoly(canvas, [corners], 255, cv2.LINE_AA)


def _printed(rng: Generator) -> Image:
    ground = _mottled(rng) if rng.random() < 0.25 else _plain(rng)
    return _inked(rng, ground, ("text", "text", "panel", "disc", "polygon"), int(rng.integers(6, 40)))


def _scribbled(rng: Generator) -> Image:
    ground = _plain(rng) if rng.random() < 0.4 else np.full((SIDE, SIDE, 3), rng.uniform(0.5, 0.9), np.float32)
    return _inked(rng, ground, ("stroke",), int(rng.integers(4, 30)))


def _patched(rng: Generator) -> Image:
    return _inked(rng, _plain(rng), ("disc", "polygon", "panel"), int(rng.integers(3, 60)))


def random_texture(rng: Generator, plain: float = 0.15) -> Image:
    """Return a SIDE×SIDE linear albedo, of one colour with the probability `plain`."""
    patterns = _mottled, _mottled, _grain, _tiles, _printed, _printed, _scribbled, _patched
    texture = _plain(rng) if rng.random() < plain else patterns[rng.integers(len(patterns))](rng)
    if rng.random() < 0.5:  # no real paint is even
        wear = fractal_noise(rng, SIDE, int(rng.choice([4, 16, 64])), 0.8)
        texture = texture * np.exp(rng.uniform(0, 0.06) * wear)[..., None]
    return np.clip(cv2.GaussianBlur(texture.astype(np.float32), (0, 0), rng.uniform(0.3, 0.8)), 0.012, 0.92)
