"""Random meshes of about unit radius. A mesh is a soup of triangles: F×3 corners and their normals."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from scipy.interpolate import PchipInterpolator
from scipy.spatial import Delaunay

from flowiid.data.textures import fractal_noise
from flowiid.imaging.color import Image


@dataclass(frozen=True)
class Mesh:
    corners: Image
    normals: Image

    def placed(self, position: object = 0.0, scale: object = 1.0, rotation: Image | None = None) -> "Mesh":
        turn = np.eye(3) if rotation is None else rotation
        stretch = np.asarray(scale)
        return Mesh((self.corners * stretch) @ turn.T + np.asarray(position), unit(self.normals / stretch) @ turn.T)


def unit(vectors: Image) -> Image:
    return vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors) + 1e-30)[..., None]


def face_normals(corners: Image) -> Image:
    return unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))


def _faceted(corners: Image) -> Mesh:
    return Mesh(corners, np.repeat(face_normals(corners)[:, None], 3, axis=1))


def _triangles(grid: Image) -> Image:
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    return np.stack([np.stack([a, b, c], 2), np.stack([a, c, d], 2)]).reshape(-1, 3, 3)


def _smooth(grid: Image) -> Mesh:
    return Mesh(_triangles(grid), _triangles(unit(np.cross(np.gradient(grid, axis=0), np.gradient(grid, axis=1)))))


def _revolved(radius: Image, height: Image, steps: int = 48) -> Image:
    angle = np.linspace(0, 2 * np.pi, steps)
    radius, height = radius[:, None], height[:, None]
    return np.stack([radius * np.cos(angle), height + 0 * angle, radius * np.sin(angle)], axis=2)


def _sphere(steps: int) -> Image:
    latitude = np.linspace(1e-3, np.pi - 1e-3, steps)
    return _revolved(np.sin(latitude), np.cos(latitude), 2 * steps)


def _waves(rng: Generator, points: Image, frequency: float) -> Image:
    """Return smooth noise of unit variance at points in space."""
    return np.sin(points @ rng.normal(0, frequency, (3, 8)) + rng.uniform(0, 6.3, 8)).sum(axis=-1) / 2


def box() -> Mesh:
    face = np.array([[[-1.0, -1, 1], [-1, 1, 1]], [[1, -1, 1], [1, 1, 1]]])
    return _faceted(
        np.concatenate([_triangles(np.roll(sign * face, axis, 2)) for axis in range(3) for sign in (1, -1)])
    )


def blob(rng: Generator, detail: int) -> Mesh:
    """A lump with bulges, grooves and wrinkles: fruit, stones, figurines."""
    points = _sphere(detail)
    relief = rng.uniform(0.02, 0.22) * _waves(rng, points, rng.uniform(0.8, 2.2))
    for frequency in (2.5, 5, 10):
        if rng.random() < 0.55:
            wave = _waves(rng, points, frequency)
            relief += rng.uniform(0.03, 0.3) / frequency * (np.abs(wave) if rng.random() < 0.6 else wave)
    return _smooth(points * np.exp(relief)[..., None]).placed(scale=rng.uniform(0.55, 1, 3))


def cushion(rng: Generator, detail: int) -> Mesh:
    """A superellipsoid, from a ball to a rounded box."""
    points = _sphere(detail)
    power = rng.uniform(2, 12)
    points = points / (np.abs(points) ** power).sum(axis=2, keepdims=True) ** (1 / power)
    dents = rng.uniform(0, 0.025) * _waves(rng, points, 3)
    return _smooth(points * (1 + dents)[..., None]).placed(scale=rng.uniform(0.25, 0.85, 3))


def vessel(rng: Generator, detail: int) -> Mesh:
    """A hollow surface of revolution: cups, vases, lamp shades."""
    height = np.linspace(-1, 1, detail)
    knots = int(rng.integers(2, 7))
    radius = PchipInterpolator(np.linspace(-1, 1, knots), rng.uniform(0.25, 0.9, knots))(height)
    radius += rng.choice([0, 0.012]) * np.sin(height * rng.uniform(8, 30))
    profile = np.concatenate([[0.001], radius, 0.93 * radius[::-1], [0.001]])
    return _smooth(_revolved(profile, np.concatenate([[-1], height, height[::-1], [-0.95]]) * rng.uniform(0.5, 1)))


def ring(rng: Generator, detail: int) -> Mesh:
    angle, thickness = np.linspace(0, 2 * np.pi, detail // 2), rng.uniform(0.08, 0.35)
    return _smooth(_revolved(0.7 + thickness * np.cos(angle), thickness * np.sin(angle)))


def crumpled(rng: Generator, detail: int) -> Mesh:
    """Paper: flat facets that meet in creases."""
    flat = rng.uniform(-1, 1, (int(rng.integers(detail, 14 * detail)), 2))
    points = np.pad(flat, ((0, 0), (0, 1)))
    depth = sum(rng.uniform(0.05, 0.22) / f * np.abs(_waves(rng, points, f)) for f in (1.2, 2.5, 5, 9))
    points[:, 2] = depth - np.mean(depth)
    faces = points[Delaunay(flat).simplices]
    slivers = np.linalg.norm(faces - np.roll(faces, 1, axis=1), axis=2).max(axis=1) > 8 / np.sqrt(len(flat))
    return _faceted(faces[~slivers])


def cloth(rng: Generator, detail: int) -> Mesh:
    """A sheet that hangs in folds."""
    side = 2 * detail
    x, y = np.meshgrid(*2 * [np.linspace(-1, 1, side)])
    noise = fractal_noise(rng, side, int(rng.integers(3, 12)), 0.25, stretch=int(rng.choice([1, 3, 8])))
    folds = cv2.GaussianBlur(np.abs(noise) if rng.random() < 0.5 else noise, (0, 0), 0.8)
    return _smooth(np.stack([y, x, rng.uniform(0.03, 0.1) * folds.T - rng.uniform(0, 0.4) * y**2], axis=2))


def block(rng: Generator, _detail: int) -> Mesh:
    return box().placed(scale=rng.uniform(0.15, 0.8, 3))


SOLIDS = blob, blob, blob, cushion, vessel, ring, block
SHEETS = crumpled, crumpled, cloth
