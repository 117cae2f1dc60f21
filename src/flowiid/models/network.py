"""FlowIID: image and noise in, shading out."""

from torch import Tensor, nn

from flowiid.models.config import ModelConfig
from flowiid.models.encoder import Features, ImageEncoder
from flowiid.models.flow import velocity_towards
from flowiid.models.guide import Guide
from flowiid.models.unet import UNet
from flowiid.models.vae import VAE


class FlowIID(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.encoder, self.unet, self.vae = ImageEncoder(config), UNet(config), VAE(config)
        self.guide = Guide(config) if config.guided else None

    def inference_parameters(self) -> int:
        return count_parameters(self) - count_parameters(self.vae.encoder)

    def velocity(self, point: Tensor, t: Tensor, features: Features) -> Tensor:
        output = self.unet(point, t, features).float()
        return velocity_towards(point, output, t) if self.config.predicts == "latent" else output

    def decode(self, latent: Tensor, features: Features, image: Tensor) -> Tensor:
        if self.guide is None:
            return (self.vae.decoder(latent) + 1) / 2
        return self.guide(self.vae.decoder, latent, features.guides, image)

    def forward(self, image: Tensor, noise: Tensor, steps: int = 1) -> Tensor:
        """Return N×1×H×W shading for linear N×3×H×W images in [0, 1], by Euler's method from `noise`."""
        features, latent = self.encoder(image), noise
        for step in range(steps):
            latent = latent + self.velocity(latent, image.new_full((1,), step / steps), features) / steps
        return self.decode(latent, features, image)


def count_parameters(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())
