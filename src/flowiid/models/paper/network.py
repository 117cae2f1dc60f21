"""FlowIID: image and noise in, shading out."""

from typing import Any

from torch import Tensor, nn

from flowiid.models.paper import PaperSettings
from flowiid.models.paper.encoder import Features, ImageEncoder
from flowiid.models.paper.flow import velocity_towards
from flowiid.models.paper.unet import UNet
from flowiid.models.paper.vae import VAE


class FlowIID(nn.Module):
    def __init__(self, settings: PaperSettings, encoder: nn.Module | None = None) -> None:
        super().__init__()
        self.settings = settings
        self.encoder, self.unet, self.vae = encoder or ImageEncoder(settings), UNet(settings), VAE(settings)

    def frozen(self) -> list[nn.Module]:
        """Return the parts that keep their weights while the flow trains."""
        return [self.vae]

    def velocity(self, point: Tensor, t: Tensor, features: Features) -> Tensor:
        """Return u(x_t, t), for an N×C×h×w point on the path and one time for each sample."""
        output = self.unet(point, t, features).float()
        return velocity_towards(point, output, t) if self.settings.predicts == "latent" else output

    def decode(self, latent: Tensor, features: Any) -> Tensor:
        """Return N×1×H×W shading in [0, 1]. The paper's decoder sees the latent alone."""
        return (self.vae.decoder(latent) + 1) / 2

    def forward(self, image: Tensor, noise: Tensor, steps: int = 1) -> Tensor:
        """Return N×1×H×W shading for linear N×3×H×W images in [0, 1], by Euler's method (eq. 1) from `noise`."""
        features, latent = self.encoder(image), noise
        for step in range(steps):
            latent = latent + self.velocity(latent, image.new_full((1,), step / steps), features) / steps
        return self.decode(latent, features)
