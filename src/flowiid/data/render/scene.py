"""What the tracer renders: diffuse parts, spherical lights, a sky and a pinhole camera."""

from dataclasses import dataclass, field

import numpy as np

from flowiid.data.render.shapes import Mesh
from flowiid.imaging.color import Image


@dataclass(frozen=True)
class Part:
    mesh: Mesh
    texture: Image
    texels_per_unit: float = 100.0
    # Texture coordinates: one 3×2 projection for the whole part, or else each face's nearest axis plane.
    projection: Image | None = None
    bump: float = 0.0


@dataclass(frozen=True)
class Light:
    position: Image
    radius: float
    intensity: Image  # RGB; a white surface that faces the light at distance d has the radiance intensity / d²


@dataclass
class Scene:
    eye: Image
    target: Image
    field_of_view: float  # degrees
    parts: list[Part] = field(default_factory=list)
    lights: list[Light] = field(default_factory=list)
    sky: Image = field(default_factory=lambda: np.zeros(3))
