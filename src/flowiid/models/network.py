"""FlowIID: image and noise in, shading out."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from flowiid.models.blocks import conv3
from flowiid.models.config import ModelConfig
from flowiid.models.encoder import Features, ImageEncoder, log_grey
from flowiid.models.flow import velocity_towards
from flowiid.models.unet import UNet
from flowiid.models.vae import VAE, ShadingDecoder


class Guide(nn.Module):
    """Lets the image steer the decoder, so that edges need not pass through the latent.

    It makes two smooth guesses and a gate between them: the shading itself, which suits print, and the albedo, which
    suits plain paint because image / albedo keeps every crease.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        sources = config.unet_widths[0], config.encoder_widths[2], config.encoder_widths[1]
        targets = config.vae_widths[3:0:-1]
        self.projections = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in zip(sources, targets, strict=True))
        self.exit = conv3(config.vae_widths[0], 3)

    def forward(self, decoder: ShadingDecoder, latent: Tensor, features: Features, image: Tensor) -> Tensor:
        guides = [project(guide) for project, guide in zip(self.projections, features.guides[::-1], strict=True)]
        maps = self.exit(decoder.features(latent, guides)).float().contiguous()
        gate, log_albedo, log_shading = interpolate(maps, scale_factor=2.0, mode="bilinear").split(1, dim=1)
        return torch.lerp(log_shading - 1, log_grey(image) + 1 - log_albedo, gate.sigmoid()).exp()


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
        return self.guide(self.vae.decoder, latent, features, image)

    def forward(self, image: Tensor, noise: Tensor, steps: int = 1) -> Tensor:
        """Return N×1×H×W shading for linear N×3×H×W images in [0, 1], by Euler's method from `noise`."""
        features, latent = self.encoder(image), noise
        for step in range(steps):
            latent = latent + self.velocity(latent, image.new_full((1,), step / steps), features) / steps
        return self.decode(latent, features, image)


def count_parameters(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())
