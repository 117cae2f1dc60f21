"""The guided network of flowiid-lite: a FlowIID at half resolution on the log image, whose decoder sees that too."""

from typing import TYPE_CHECKING

from flowiid.models.architecture import ARCHITECTURES, Architecture
from flowiid.models.paper import VAE_STRIDE, PaperSettings

if TYPE_CHECKING:
    from flowiid.models.lite.guided import GuidedFlowIID

_STRIDE = 2 * VAE_STRIDE  # 2×2 pixels are folded into channels first


class LiteSettings(PaperSettings):
    architecture: str = "lite"


def _network(settings: LiteSettings) -> "GuidedFlowIID":
    from flowiid.models.lite.guided import GuidedFlowIID

    return GuidedFlowIID(settings)


# It works in logs, where a value above 1 is just more light.
LITE = ARCHITECTURES.add_built_in(
    "lite", Architecture("lite", LiteSettings, _network, side_multiple=2 * _STRIDE, latent_stride=_STRIDE, brightest=16)
)
