"""A path tracer for diffuse scenes.

Direct light is traced at 2×2 points a pixel. Bounced light is smooth, so it is traced at one. Neighbouring pixels
take different points of one Sobol set, and a filter as wide as that tile then sums the set without leaving noise.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from embreex import rtcore_scene
from embreex.mesh_construction import TriangleMesh
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.stats import qmc

from flowiid.data.render.scene import Light, Scene
from flowiid.data.render.shapes import face_normals, unit
from flowiid.data.textures import SIDE, fractal_noise
from flowiid.imaging.color import Image, Mask
from flowiid.imaging.resize import resize_area

BOUNCES = 3
_PATHS = 4  # a pixel
_SHADOW_TILE, _BOUNCE_TILE = 4, 8
_OFFSET = 5e-3  # lifts a ray off the surface that it leaves


@dataclass(frozen=True)
class _Hits:
    rays: NDArray[np.intp]  # which of the rays hit anything
    position: Image
    normal: Image
    albedo: Image


def _dot(a: Image, b: Image) -> Image:
    return np.einsum("...i,...i", a, b)


class _Geometry:
    def __init__(self, scene: Scene, rng: Generator) -> None:
        parts = scene.parts
        corners = np.concatenate([part.mesh.corners for part in parts]).astype(np.float32)
        self.part = np.repeat(np.arange(len(parts)), [len(part.mesh.corners) for part in parts])
        self.normals = np.concatenate([part.mesh.normals for part in parts]).astype(np.float32)
        self.face_normal = face_normals(corners)
        axis_planes = np.eye(3, dtype=np.float32)[[[2, 1], [0, 2], [0, 1]]]
        self.projection = axis_planes[np.abs(self.face_normal).argmax(axis=1)]
        for index, part in enumerate(parts):
            if part.projection is not None:
                self.projection[self.part == index] = part.projection.T
            self.projection[self.part == index] *= part.texels_per_unit
        self.atlas = np.concatenate([part.texture for part in parts]).astype(np.float32)
        self.mean_albedo = np.array([part.texture[::4, ::4].mean(axis=(0, 1)) for part in parts], np.float32)
        self.bump = np.array([part.bump for part in parts], np.float32)
        height = fractal_noise(rng, SIDE, int(rng.choice([8, 16, 32])), 0.4)
        slope = np.stack([*np.gradient(height), np.zeros_like(height)], axis=2)
        self.slope = slope / slope[..., :2].std()
        self.embree = rtcore_scene.EmbreeScene()
        TriangleMesh(self.embree, corners)

    def trace(self, origins: Image, directions: Image, textured: bool) -> _Hits:
        found = self.embree.run(origins, directions, output=1)
        rays = np.flatnonzero(found["primID"] >= 0)
        face, directions = found["primID"][rays], directions.take(rays, 0)
        position = origins.take(rays, 0) + found["tfar"][rays, None] * directions
        flat = self.face_normal.take(face, 0)
        flat *= -np.sign(_dot(flat, directions))[:, None]
        part = self.part[face]
        if not textured:  # a bounce sees a part's mean colour and flat faces: the filter would blur the rest away
            return _Hits(rays, position + _OFFSET * flat, flat, self.mean_albedo.take(part, 0))
        u, v = found["u"][rays], found["v"][rays]
        normal = unit(np.einsum("nc,nci->ni", np.stack([1 - u - v, u, v], axis=1), self.normals.take(face, 0)))
        normal *= np.sign(_dot(normal, flat))[:, None]
        projection = self.projection.take(face, 0)
        texel = np.einsum("nti,ni->nt", projection, position) + SIDE / 2
        texel = np.abs((texel + SIDE - 1) % (2 * SIDE - 2) - (SIDE - 1))  # mirrored repeat
        if self.bump.any():
            tilt = np.einsum("nt,nti->ni", _lookup(self.slope, texel)[:, :2], unit(projection))
            normal = unit(normal + self.bump[part, None] * tilt)
        texel[:, 1] += SIDE * part
        return _Hits(rays, position + _OFFSET * flat, normal, _lookup(self.atlas, texel))

    def visible(self, origins: Image, targets: Image) -> Mask:
        offsets = (targets - origins).astype(np.float32)
        distance = np.sqrt(_dot(offsets, offsets))
        return self.embree.run(origins, offsets / distance[:, None], dists=distance, query="OCCLUDED") == -1


def _lookup(texture: Image, texel: Image) -> Image:
    rows = np.pad(texel, ((0, 1024 - len(texel) % 1024), (0, 0))).reshape(-1, 1024, 2)  # remap takes only 2-D maps
    return cv2.remap(texture, rows, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).reshape(-1, 3)[
        : len(texel)
    ]


def _on_sphere(square: Image) -> Image:
    z, angle = 1 - 2 * square[..., 0], 2 * np.pi * square[..., 1]
    ring = np.sqrt(1 - z**2)
    return np.stack([ring * np.cos(angle), ring * np.sin(angle), z], axis=-1).astype(np.float32)


def _tile_index(pixels: NDArray[np.intp], side: int, tile: int) -> NDArray[np.intp]:
    return pixels // side % tile * tile + pixels % side % tile


def _unshadowed(light: Light, hits: _Hits) -> Image:
    offsets = light.position.astype(np.float32) - hits.position
    squared = np.maximum(_dot(offsets, offsets), np.float32(light.radius**2))
    return np.maximum(_dot(offsets, hits.normal), 0) / squared**1.5


def _scatter(values: Image, pixels: NDArray[np.intp], side: int) -> Image:
    image = np.zeros((side * side, *values.shape[1:]), np.float32)
    image[pixels] = values
    return image.reshape(side, side, *values.shape[1:])


def _direct(geometry: _Geometry, light: Light, hits: _Hits, side: int, rng: Generator) -> Image:
    falloff = _unshadowed(light, hits)
    facing = np.flatnonzero(falloff > 0)
    pixels = hits.rays[facing]
    points = light.position + light.radius * _on_sphere(qmc.Sobol(2, rng=rng).random(_SHADOW_TILE**2))
    lit = geometry.visible(hits.position.take(facing, 0), points.take(_tile_index(pixels, side, _SHADOW_TILE), 0))
    counts = _scatter(np.stack([lit, np.ones_like(lit)], axis=1), pixels, side)
    kernel = np.convolve(np.ones(_SHADOW_TILE), [1, 1])
    counts = cv2.sepFilter2D(counts, -1, kernel, kernel)
    share = counts[..., 0] / np.maximum(counts[..., 1], 1e-6)
    return (_scatter(falloff, hits.rays, side) * share)[..., None] * light.intensity.astype(np.float32)


def _bounced(geometry: _Geometry, scene: Scene, first: _Hits, side: int, rng: Generator) -> Image:
    """Return the light that reaches each pixel's point from the sky and from other surfaces."""
    sobol = qmc.Sobol(2 * BOUNCES, rng=rng).random(_PATHS * _BOUNCE_TILE**2)
    gathered: Image = np.zeros((len(first.rays), 3), np.float32)
    for path in range(_PATHS):
        point = _tile_index(first.rays, side, _BOUNCE_TILE) * _PATHS + path
        hits, alive, throughput = first, np.arange(len(first.rays)), np.full_like(gathered, 1 / _PATHS)
        for bounce in range(BOUNCES):
            if not len(alive):
                break
            # A normal plus a uniform unit vector is a cosine-weighted direction.
            directions = unit(hits.normal + 0.999 * _on_sphere(sobol[:, 2 * bounce :]).take(point[alive], 0))
            hits = geometry.trace(hits.position, directions, textured=False)
            arriving = np.tile(scene.sky.astype(np.float32), (len(alive), 1))
            arriving[hits.rays] = hits.albedo * _lamplight(geometry, scene, hits)
            gathered[alive] += throughput * arriving
            alive, throughput = alive[hits.rays], throughput.take(hits.rays, 0) * hits.albedo
    return _filter_along_surfaces(*(_scatter(v, first.rays, side) for v in (gathered, first.normal, first.position)))


def _lamplight(geometry: _Geometry, scene: Scene, hits: _Hits) -> Image:
    total = np.zeros_like(hits.position)
    for light in scene.lights:
        falloff = _unshadowed(light, hits)
        facing = np.flatnonzero(falloff > 0)
        falloff[facing] *= geometry.visible(hits.position.take(facing, 0), light.position)
        total += falloff[:, None] * light.intensity.astype(np.float32)
    return total


def _filter_along_surfaces(light: Image, normal: Image, position: Image) -> Image:
    """An à-trous filter that stops at creases and at jumps in depth."""
    for step in (1, 2, 4, 1):
        for axis in (0, 1):
            light, normal, position = (values.swapaxes(0, axis) for values in (light, normal, position))
            near, far = slice(None, -step), slice(step, None)
            off_plane = _dot(position[far] - position[near], normal[near] + normal[far])
            weight = np.exp(12 * (_dot(normal[near], normal[far]) - 1) - (off_plane / 0.08) ** 2)[..., None] / 2
            total, weights = light.copy(), np.ones_like(light[..., :1])
            for here, there in ((near, far), (far, near)):
                total[here] += weight * light[there]
                weights[here] += weight
            light, normal, position = (values.swapaxes(0, axis) for values in (total / weights, normal, position))
    return light


def _camera_rays(scene: Scene, side: int) -> tuple[Image, Image]:
    forward = unit(scene.target - scene.eye)
    right = unit(np.cross(forward, (0, 1, 0)))
    span = ((np.arange(side) + 0.5) / side * 2 - 1) * np.tan(np.radians(scene.field_of_view) / 2)
    directions = forward + span[None, :, None] * right + span[:, None, None] * np.cross(forward, right)
    directions = unit(directions.reshape(-1, 3).astype(np.float32))
    return np.tile(scene.eye.astype(np.float32), (side * side, 1)), directions


def render(scene: Scene, side: int, rng: Generator) -> tuple[Image, Image, Mask]:
    """Return HDR radiance, albedo, and the pixels that a surface fills."""
    geometry, fine = _Geometry(scene, rng), 2 * side
    hits = geometry.trace(*_camera_rays(scene, fine), textured=True)
    albedo = _scatter(hits.albedo, hits.rays, fine)
    direct = sum((_direct(geometry, light, hits, fine, rng) for light in scene.lights), np.zeros_like(albedo))
    row, column = np.divmod(hits.rays, fine)
    corner = np.flatnonzero((row % 2 == 0) & (column % 2 == 0))
    coarse = _Hits(
        row[corner] // 2 * side + column[corner] // 2, hits.position[corner], hits.normal[corner], hits.albedo[corner]
    )
    mean_albedo = resize_area(albedo, (side, side))
    radiance = resize_area(albedo * direct, (side, side)) + mean_albedo * _bounced(geometry, scene, coarse, side, rng)
    covered = resize_area(_scatter(np.ones(len(hits.rays)), hits.rays, fine), (side, side))
    return radiance, mean_albedo, covered > 0.99
