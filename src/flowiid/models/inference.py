"""How a network is applied to an image. The paper leaves this open."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat

from flowiid.common.settings import Settings


class Inference(Settings):
    # A larger image is shrunk to this many pixels squared, and its shading is enlarged along the image's edges.
    size: int = Field(default=256, ge=32, le=4096)
    # An image whose 99th percentile is outside this range is scaled into it.
    exposure: tuple[PositiveFloat, PositiveFloat] = (0.02, 1.0)
    floor: float = Field(default=0.004, gt=0, lt=1)
    # Masked pixels, and pure black that reaches the border, get the floor: training teaches nothing about them.
    blank_background: bool = True
    flips: bool = False  # average the shading over the image's four mirrorings, in four times the time
    steps: int = Field(default=1, ge=1, le=1000)
    noise: Literal["seeded", "zero"] = "seeded"

    def changed(self, **changes: object) -> Self:
        """Return a copy with other settings. None changes nothing."""
        given = {name: value for name, value in changes.items() if value is not None}
        return self.parse(self.plain() | given, "inference")
