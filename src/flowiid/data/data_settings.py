"""Settings of rendering, conversion and augmentation. They load without NumPy, so that checking them is quick."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from flowiid.common.settings import Settings

Share = Annotated[float, Field(ge=0, le=1)]


class RenderSettings(Settings):
    rooms: int = Field(default=20, ge=0, le=10**6)
    objects: int = Field(default=20, ge=0, le=10**6)
    size: int = Field(default=128, ge=16, le=4096)
    seed: int = Field(default=0, ge=0)
    # Of every `cycle` scenes of a kind, one is for validation and one for testing.
    cycle: int = Field(default=10, ge=3)


class Recipe(Settings):
    size: int | None = Field(default=256, ge=16, le=8192)  # null keeps each frame whole, at its own size
    target: float = Field(default=0.8, gt=0, le=1)
    shading: Literal["grey", "rgb"] = "grey"
    # Keep the image as it was, and not as albedo × shading. What it has beyond that product is the residual.
    true_image: bool = False
    grey: Literal["least-squares", "brightness"] = "least-squares"
    # Without white balance the image keeps the light's colour, and the albedo carries it.
    white_balance: bool = True
    min_albedo: float = Field(default=0.004, gt=0, lt=1)
    min_valid: float = Field(default=0.1, gt=0, le=1)


class ConvertSettings(Settings):
    kind: str
    recipe: Recipe = Recipe()
    max_rejected: Share = 0.1
    samples_per_shard: int = Field(default=256, ge=1)  # on average


class Augmentation(Settings):
    crop: int = Field(default=256, ge=16)
    zoom: tuple[PositiveFloat, PositiveFloat] = (1.0, 1.0)
    flip: bool = True
    rotate: Share = 0.0  # this and the other shares say how often
    retexture: Share = 0.0
    recolor: Share = 0.0
    tone: Share = 0.0
    camera: Share = 0.0

    @property
    def changes_values(self) -> bool:
        return bool(self.retexture or self.recolor or self.tone or self.camera)
