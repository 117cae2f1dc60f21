"""The guided network. Its latent and the image's features decide which of the image's edges are paint.

Edges then never have to pass through the latent, and deciding is a local task that a small network learns quickly.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from flowiid.models.lite import LiteSettings
from flowiid.models.lite.edges import EDGE_MAPS, shading_from_edges
from flowiid.models.lite.log_image import PATCH_CHANNELS, log_patches
from flowiid.models.paper.blocks import conv3
from flowiid.models.paper.encoder import ImageEncoder
from flowiid.models.paper.network import FlowIID
from flowiid.models.paper.vae import ShadingDecoder

_DOUBLING_LAYERS = 2, 4, 6  # of the VAE's decoder


class GuidedFeatures(NamedTuple):
    """What the UNet takes, then what the decoder does."""

    f3: Tensor
    f4: Tensor
    f5: Tensor
    f6: Tensor
    guides: list[Tensor]  # the outputs of blocks 1 to 3, before they halve
    image: Tensor


class GuidedEncoder(ImageEncoder):
    def forward(self, image: Tensor) -> GuidedFeatures:  # type: ignore[override]
        x, guides = self.stem(log_patches(image)), []
        for block in (self.block1, self.block2, self.block3):
            guides.append(block.transform(x))
            x = block.shrink(guides[-1])
        f4 = self.block4(x)
        f5 = self.block5(f4)
        return GuidedFeatures(x, f4, f5, self.block6(f5), guides, image)


class Guide(nn.Module):
    """Runs the VAE's decoder with the image's features added after each doubling, and ends it in the edge maps."""

    def __init__(self, settings: LiteSettings) -> None:
        super().__init__()
        guide_widths = settings.unet_widths[0], settings.encoder_widths[2], settings.encoder_widths[1]  # coarsest first
        self.projections = nn.ModuleList(
            nn.Conv2d(inputs, outputs, 1)
            for inputs, outputs in zip(guide_widths, settings.vae_widths[3:0:-1], strict=True)
        )
        self.exit = conv3(settings.vae_widths[0], EDGE_MAPS)

    def forward(self, decoder: ShadingDecoder, latent: Tensor, guides: list[Tensor]) -> Tensor:
        added = {
            index: project(guide)
            for index, project, guide in zip(_DOUBLING_LAYERS, self.projections, guides[::-1], strict=True)
        }
        x = latent
        for index, layer in enumerate(decoder.layers):
            x = layer(x) + added[index] if index in added else layer(x)
        return self.exit(x).float().contiguous()


class GuidedFlowIID(FlowIID):
    def __init__(self, settings: LiteSettings) -> None:
        super().__init__(settings, GuidedEncoder(settings, PATCH_CHANNELS))
        self.guide = Guide(settings)

    def frozen(self) -> list[nn.Module]:
        """The decoder goes on learning, through the image loss. Its own last layer is not used."""
        return [self.vae.encoder, self.vae.decoder.exit]

    def decode(self, latent: Tensor, features: GuidedFeatures) -> Tensor:
        """Return N×1×H×W shading, of any scale."""
        maps = self.guide(self.vae.decoder, latent, features.guides)
        with torch.autocast(maps.device.type, enabled=False):  # integration sums over the whole image
            return shading_from_edges(maps, features.image)
