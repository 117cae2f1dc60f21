"""Perceptual distances between N×1×H×W images in [-1, 1], for the VAE."""

from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, max_pool2d, normalize

from flowiid.common.errors import FlowIIDError

_BANDS = 3  # the detail that is finer than one cell of the latent; squared error sees the rest
_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # the mean and deviation that VGG16 was trained with


class PyramidDistance(nn.Module):
    """A perceptual distance that needs no download: L1 between the bands of Laplacian pyramids."""

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        difference, total = first - second, first.new_zeros(())
        for _ in range(_BANDS):
            coarse = avg_pool2d(difference, 2)
            total = total + (difference - interpolate(coarse, scale_factor=2.0, mode="bilinear")).abs().mean()
            difference = coarse
        return total


class VggDistance(nn.Module):
    """LPIPS's distance between unit-length VGG16 features, with every channel weighted alike."""

    _STAGES = (0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)  # torchvision's convolutions

    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.stages = nn.ModuleList()
        for indices in self._STAGES:
            self.stages.append(stage := nn.Sequential())
            for index in indices:
                outputs, inputs = weights[f"features.{index}.weight"].shape[:2]
                stage.extend(nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU()))
                stage[-2].load_state_dict({name: weights[f"features.{index}.{name}"] for name in ("weight", "bias")})
        self.requires_grad_(False)

    @classmethod
    def download(cls) -> "VggDistance":
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        try:
            return cls(load_file(hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors")))
        except OSError as error:
            raise FlowIIDError(
                "timm/vgg16.tv_in1k cannot be downloaded. Go online, or set vae.perceptual: pyramid."
            ) from error

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        """Compare grey images in [-1, 1]."""
        mean, deviation = first.new_tensor(_IMAGENET)[:, :, None, None]
        first, second = (((image + 1) / 2 - mean) / deviation for image in (first, second))
        total = first.new_zeros(())
        for index, stage in enumerate(self.stages):
            first, second = (stage(max_pool2d(x, 2) if index else x) for x in (first, second))
            total = (
                total
                + (normalize(first.float(), eps=1e-6) - normalize(second.float(), eps=1e-6)).square().sum(1).mean()
            )
        return total / len(self.stages)
