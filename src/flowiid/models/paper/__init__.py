"""The network of the FlowIID paper: an image encoder and a UNet move noise to a shading latent, which a VAE decodes."""

from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from flowiid.common.errors import FlowIIDError
from flowiid.models.architecture import ARCHITECTURES, Architecture, ModelSettings, architecture_of

if TYPE_CHECKING:
    from flowiid.models.paper.network import FlowIID

VAE_STRIDE = 8  # the VAE halves three times
_VAE_FIELDS = {"architecture", "latent_channels", "vae_widths", "discriminator_width"}  # no other setting shapes a VAE
_MAX_WIDTH = 4096


class PaperSettings(ModelSettings):
    """The defaults are the published network."""

    architecture: str = "paper"
    latent_channels: int = Field(default=8, ge=1, le=1024)
    vae_widths: tuple[int, int, int, int, int] = (32, 64, 128, 256, 512)
    encoder_widths: tuple[int, int, int] = (64, 128, 256)
    unet_widths: tuple[int, int, int] = (256, 384, 512)
    time_width: int = Field(default=512, ge=2, le=_MAX_WIDTH, multiple_of=2)
    discriminator_width: int = Field(default=64, ge=1, le=1024)
    groups: NonNegativeInt = 8  # 0: batch normalisation, which costs nothing at inference
    heads: NonNegativeInt = 16  # 0: no attention
    concatenate: bool = True
    fifth_block: bool = False
    # Predicting the path's end is the same flow, but a narrow network need not carry the noise through to cancel it.
    predicts: Literal["velocity", "latent"] = "velocity"

    @model_validator(mode="after")
    def _check_widths(self) -> Self:
        if not all(0 < width <= _MAX_WIDTH for width in self.vae_widths + self.encoder_widths + self.unet_widths):
            raise ValueError(f"every width must be from 1 to {_MAX_WIDTH}")
        if self.groups and any(width % self.groups or width % 2 for width in self.encoder_widths + self.unet_widths):
            raise ValueError("encoder_widths and unet_widths must be even, and multiples of groups")
        if self.heads and any(width % self.heads for width in self.unet_widths[1:]):
            raise ValueError("the last two unet_widths must be multiples of heads")
        return self


def vae_settings(model: ModelSettings) -> tuple[Any, int]:
    """Return the settings that shape a model's VAE, with all others at their defaults, and its latent's stride."""
    if not (stride := architecture_of(model).latent_stride):
        raise FlowIIDError(f"A {model.architecture} model has no VAE to train. In params.yaml, set `vaes: []`.")
    return type(model)(**model.model_dump(include=_VAE_FIELDS)), stride


def _network(settings: PaperSettings) -> "FlowIID":
    from flowiid.models.paper.network import FlowIID

    return FlowIID(settings)


# The UNet halves the latent once more.
PAPER = ARCHITECTURES.add_built_in(
    "paper",
    Architecture(
        "paper", PaperSettings, _network, side_multiple=2 * VAE_STRIDE, latent_stride=VAE_STRIDE, learns_scale=True
    ),
)
