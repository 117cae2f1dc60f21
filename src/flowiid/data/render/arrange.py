"""Random rooms and single objects."""

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from flowiid.data.render import shapes
from flowiid.data.render.scene import Light, Part, Scene
from flowiid.data.render.shapes import Mesh, unit
from flowiid.data.textures import random_texture
from flowiid.imaging.color import Image


def _tint(rng: Generator, strength: float) -> Image:
    """Return a light's colour, mostly along the line from warm to cold."""
    return np.exp(strength * (rng.normal() * np.array([1, 0, -1.2]) + rng.normal(0, 0.2, 3)))


def _turn(rng: Generator, spread: float = 3.0) -> Image:
    return Rotation.from_rotvec(rng.normal(0, spread, 3)).as_matrix()


def _yaw(angle: float) -> Image:
    return Rotation.from_euler("y", angle).as_matrix()


def _bump(rng: Generator) -> float:
    return rng.uniform(0.03, 0.3) if rng.random() < 0.35 else 0.0


def single_object(rng: Generator) -> Scene:
    """One object, perhaps of several pieces, under a lamp or two in a dark studio."""
    scene = Scene(np.array([0, 0, 7.0]), rng.normal(0, 0.1, 3), rng.uniform(10, 17))
    if rng.random() < 0.27:
        meshes = [shapes.SHEETS[rng.integers(len(shapes.SHEETS))](rng, 48).placed(rotation=_turn(rng, 0.3))]
    else:
        solids = [shapes.SOLIDS[rng.integers(len(shapes.SOLIDS))] for _ in range(rng.choice([1, 1, 2, 4, 7]))]
        meshes = [solids[0](rng, 72).placed(rotation=_turn(rng, rng.choice([0.35, 3])))]
        for solid in solids[1:]:
            position = unit(rng.normal(size=3)) * rng.uniform(0.5, 0.8)
            meshes.append(solid(rng, 28).placed(position, rng.uniform(0.2, 0.6), _turn(rng)))
    texture, projection, bump = random_texture(rng), _turn(rng, 0.3)[:, :2], _bump(rng)
    density, one_paint = rng.uniform(60, 150), rng.random() < 0.65
    for mesh in meshes:
        scene.parts.append(Part(mesh, texture if one_paint else random_texture(rng, 0.4), density, projection, bump))
    for strength in (1, rng.uniform(0.05, 0.6))[: rng.choice([1, 1, 2])]:
        direction = unit(np.array([rng.normal(0, 0.7), rng.normal(0.2, 0.6), rng.uniform(0.4, 1.2)]))
        distance = rng.uniform(4, 12)
        radius = distance * rng.choice([0.015, 0.04, 0.1, 0.25])
        scene.lights.append(Light(direction * distance, radius, strength * distance**2 * _tint(rng, 0.06)))
    scene.sky = rng.choice([0.003, 0.02, 0.08, 0.3]) * _tint(rng, 0.12)
    return scene


class _Room:
    """A furnished box with y up, centred on the origin of its floor."""

    def __init__(self, rng: Generator) -> None:
        self.rng = rng
        self.x, self.y, self.z = rng.uniform(1.8, 3.2), rng.uniform(2.4, 3.2), rng.uniform(2.2, 3.5)
        eye = np.array([rng.uniform(-0.7, 0.7) * self.x, rng.uniform(1, 1.9), 0.92 * self.z])
        target = np.array([rng.uniform(-0.7, 0.7) * self.x, rng.uniform(0.2, 1.1), -0.5 * self.z])
        self.scene = Scene(eye, target, rng.uniform(22, 65))

    def add(self, meshes: list[Mesh], plain: float, pale: bool = False) -> None:
        texture = random_texture(self.rng, plain)
        if pale:
            texture = 0.35 * texture + self.rng.uniform(0.3, 0.55)
        whole = Mesh(np.concatenate([m.corners for m in meshes]), np.concatenate([m.normals for m in meshes]))
        self.scene.parts.append(Part(whole, texture, np.exp(self.rng.uniform(3.5, 5)), bump=_bump(self.rng) / 2))

    def shell(self, roofed: bool) -> None:
        """Build floor and walls, with a barred window in the wall at +x."""
        rng, x, y, z = self.rng, self.x, self.y, self.z
        self.add([_slab((0, -0.05, 0), (x, 0.05, z))], 0.15)
        sill, lintel, half = rng.uniform(0.4, 1.1), y - rng.uniform(0.1, 0.5), rng.uniform(0.3, 0.7) * z
        walls = [_slab((0, y / 2, side * z), (x, y / 2, 0.05)) for side in (1, -1)]
        walls += [_slab((-x, y / 2, 0), (0.05, y / 2, z)), _slab((x, sill / 2, 0), (0.05, sill / 2, z))]
        walls += [_slab((x, (y + lintel) / 2, 0), (0.05, (y - lintel) / 2, z))]
        walls += [_slab((x, y / 2, side * (z + half) / 2), (0.05, y / 2, (z - half) / 2)) for side in (1, -1)]
        walls += [_slab((x, y / 2, at), (0.03, y / 2, 0.04)) for at in np.linspace(-half, half, rng.integers(2, 8))]
        self.add(walls, 0.65, pale=rng.random() < 0.7)
        if roofed:
            self.add([_slab((0, y, 0), (x, 0.05, z))], 0.9, pale=True)
        for _ in range(rng.integers(1, 5)):  # pictures, doors and curtains
            size = np.array([rng.uniform(0.2, 0.7), rng.uniform(0.2, 0.9), 0.02])
            mesh = (
                shapes.cloth(rng, 24).placed((0, 0, 0.25), (size[0], 1.1, 0.7))
                if rng.random() < 0.3
                else _slab(0, size)
            )
            along, height = rng.uniform(-0.8, 0.8), rng.uniform(0.8, 1.7)
            if rng.random() < 0.65:
                self.add([mesh.placed((along * x, height, 0.07 - z))], 0.15)
            else:
                self.add([mesh.placed((0.07 - x, height, along * z), rotation=_yaw(np.pi / 2))], 0.15)

    def furnish(self) -> None:
        rng = self.rng
        position = np.array([rng.uniform(-0.85, 0.85) * self.x, 0, rng.uniform(-0.85, 0.25) * self.z])
        width, top, depth = rng.uniform(0.25, 0.8), rng.uniform(0.3, 1), rng.uniform(0.2, 0.5)
        kind = rng.choice(["table", "shelves", "cabinet", "sofa", "ornament"])
        if kind == "table":
            legs = [(a * (width - 0.04), top / 2, b * (depth - 0.04)) for a in (1, -1) for b in (1, -1)]
            meshes = [_slab((0, top, 0), (width, 0.025, depth)), *(_slab(at, (0.03, top / 2, 0.03)) for at in legs)]
        elif kind == "shelves":
            top *= 2
            meshes = [_slab((0, at, 0), (width, 0.02, depth)) for at in np.linspace(0.05, top, rng.integers(3, 6))]
            meshes += [_slab((side * width, top / 2, 0), (0.02, top / 2, depth)) for side in (1, -1)]
        elif kind == "cabinet":
            meshes = [_slab((0, top / 2, 0), (width, top / 2, depth))]
            meshes += [_slab((side * width / 2, top / 2, depth), (0.45 * width, 0.45 * top, 0.02)) for side in (1, -1)]
        elif kind == "sofa":
            top = 0.45
            meshes = [
                shapes.cushion(rng, 20).placed(at, (1.8 * width, 0.6, 0.8)) for at in ((0, 0.2, 0), (0, 0.55, -0.3))
            ]
        else:
            meshes = [shapes.SOLIDS[rng.integers(len(shapes.SOLIDS))](rng, 32).placed((0, 0.4 * top, 0), 0.6 * top)]
        turn = _yaw(rng.choice([0, rng.uniform(-1.5, 1.5)]))
        self.add([mesh.placed(position, rotation=turn) for mesh in meshes], 0.45)
        for _ in range(rng.integers(0, 4)):
            size = rng.uniform(0.08, 0.28)
            offset = turn @ (rng.uniform(-width, width), top + 0.6 * size, rng.uniform(-depth, depth))
            solid = shapes.SOLIDS[rng.integers(len(shapes.SOLIDS))](rng, 16)
            self.add([solid.placed(position + offset, size, _yaw(rng.uniform(0, 6.3)))], 0.5)

    def light(self, daylight: bool) -> None:
        rng, scene = self.rng, self.scene
        scene.sky = (rng.uniform(0.2, 0.7) if daylight else 0.02) * _tint(rng, 0.08) * np.array([0.9, 1, 1.15])
        if daylight:
            direction = unit(np.array([1, rng.uniform(0.3, 1.3), rng.uniform(-0.6, 0.8)]))
            power = 900 * rng.uniform(0.5, 1.8) * _tint(rng, 0.1)
            scene.lights.append(Light(30 * direction, rng.choice([0.2, 0.6, 3]), power))
        for _ in range(1 if daylight else 2):
            position = rng.uniform((-0.75 * self.x, 1.5, -0.6 * self.z), (0.75 * self.x, self.y - 0.5, 0.85 * self.z))
            scene.lights.append(Light(position, rng.choice([0.03, 0.12, 0.35]), rng.uniform(0.6, 3) * _tint(rng, 0.15)))


def _slab(centre: object, half_size: object) -> Mesh:
    return shapes.box().placed(centre, half_size)


def room(rng: Generator) -> Scene:
    """A furnished room lit by lamps and through a window, or a yard under the sun."""
    built = _Room(rng)
    roofed = rng.random() < 0.8
    built.shell(roofed)
    for _ in range(rng.integers(4, 10)):
        built.furnish()
    built.light(daylight=not roofed or rng.random() < 0.5)
    return built.scene
