"""The network's sizes and how it is applied to an image. The defaults are the published network."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from flowiid.common.errors import FlowIIDError
from flowiid.common.settings import Settings, Versioned


class ModelConfig(Settings):
    latent_channels: int = Field(default=8, ge=1, le=1024)
    vae_widths: tuple[int, int, int, int, int] = (32, 64, 128, 256, 512)
    encoder_widths: tuple[int, int, int] = (64, 128, 256)
    unet_widths: tuple[int, int, int] = (256, 384, 512)
    time_width: int = Field(default=512, ge=2, le=4096, multiple_of=2)
    discriminator_width: int = Field(default=64, ge=1, le=1024)
    groups: NonNegativeInt = 8  # 0: batch normalisation, which costs nothing at inference
    heads: NonNegativeInt = 16  # 0: no attention
    concatenate: bool = True
    fifth_block: bool = False
    # Predicting the path's end is the same flow, but a narrow network need not carry the noise through to cancel it.
    predicts: Literal["velocity", "latent"] = "velocity"
    # A guided network runs at half resolution on the log image, and the image's features reach its decoder.
    guided: bool = False

    @model_validator(mode="after")
    def _check_widths(self) -> Self:
        if not all(0 < width <= 4096 for width in self.vae_widths + self.encoder_widths + self.unet_widths):
            raise ValueError("every width must be from 1 to 4096")
        if self.groups and any(width % self.groups or width % 2 for width in self.encoder_widths + self.unet_widths):
            raise ValueError("encoder_widths and unet_widths must be even, and multiples of groups")
        if self.heads and any(width % self.heads for width in self.unet_widths[1:]):
            raise ValueError("the last two unet_widths must be multiples of heads")
        return self

    @property
    def patch(self) -> int:
        return 2 if self.guided else 1

    @property
    def latent_stride(self) -> int:
        return 8 * self.patch

    @property
    def side_multiple(self) -> int:
        return 2 * self.latent_stride

    def require_side(self, side: int, setting: str) -> None:
        if side % self.side_multiple:
            raise FlowIIDError(f"{setting} must be a multiple of {self.side_multiple} for this model.")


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


class CheckpointInfo(Versioned):
    """A checkpoint's `config.json`."""

    kind: Literal["vae", "flow"]
    model: ModelConfig
    inference: Inference = Inference()
    parameters: int = 0  # at inference
    trained_on: list[str] = Field(default_factory=list)
    # By source: every scene that training or its validation saw, back to the VAE.
    training_scenes: dict[str, list[str]] = Field(default_factory=dict)
    finetuned: bool = False

    def with_inference(self, **changes: object) -> Self:
        """Return a copy with other inference settings. None changes nothing."""
        given = {name: value for name, value in changes.items() if value is not None}
        return self.model_copy(update={"inference": Inference.parse(self.inference.plain() | given, "inference")})
