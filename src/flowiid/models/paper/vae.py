"""The shading VAE and its discriminator. Shading is N×1×H×W in [-1, 1]."""

from torch import Tensor, nn

from flowiid.models.paper import PaperSettings
from flowiid.models.paper.blocks import conv3, doubling_conv, halving_conv


def _layer(conv: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    return nn.Sequential(conv, nn.BatchNorm2d(conv.out_channels), nn.LeakyReLU(0.2, inplace=True))


class ShadingEncoder(nn.Module):
    def __init__(self, settings: PaperSettings) -> None:
        super().__init__()
        a, b, c, d, e = settings.vae_widths
        convs = [conv3(1, a), conv3(a, a), conv3(a, b), conv3(b, b)]
        for inputs, outputs in ((b, c), (c, d), (d, e)):
            convs += [halving_conv(inputs, outputs), conv3(outputs, outputs)]
        self.layers = nn.Sequential(*map(_layer, convs))
        self.exit = conv3(e, 2 * settings.latent_channels)

    def forward(self, shading: Tensor) -> tuple[Tensor, Tensor]:
        """Return the latent's mean and log-variance."""
        mean, log_variance = self.exit(self.layers(shading)).float().chunk(2, dim=1)
        return mean, log_variance


class ShadingDecoder(nn.Module):
    def __init__(self, settings: PaperSettings) -> None:
        super().__init__()
        a, b, c, d, e = settings.vae_widths
        convs: list[nn.Conv2d | nn.ConvTranspose2d] = [conv3(settings.latent_channels, e), conv3(e, e)]
        for inputs, outputs in ((e, d), (d, c), (c, b)):
            convs += [doubling_conv(inputs, outputs), conv3(outputs, outputs)]
        self.layers = nn.Sequential(*map(_layer, [*convs, conv3(b, a), conv3(a, a)]))
        self.exit = conv3(a, 1)

    def forward(self, latent: Tensor) -> Tensor:
        return self.exit(self.layers(latent)).float().tanh()


class VAE(nn.Module):
    def __init__(self, settings: PaperSettings) -> None:
        super().__init__()
        self.encoder, self.decoder = ShadingEncoder(settings), ShadingDecoder(settings)


def patch_discriminator(settings: PaperSettings) -> nn.Sequential:
    width = settings.discriminator_width
    return nn.Sequential(
        halving_conv(1, width),
        nn.LeakyReLU(0.2),
        _layer(halving_conv(width, 2 * width, bias=False)),
        _layer(halving_conv(2 * width, 4 * width, bias=False)),
        nn.Conv2d(4 * width, 1, 4, padding=1, bias=False),
    )
