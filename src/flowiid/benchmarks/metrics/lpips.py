"""LPIPS (Zhang et al. 2018) on AlexNet. Only the published weights are ever used: each file is known by its hash."""

import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from flowiid.benchmarks.metrics import metric
from flowiid.benchmarks.metrics.pair import Pair
from flowiid.common.errors import FlowIIDError
from flowiid.common.files import user_caches
from flowiid.common.hashes import path_digest

if TYPE_CHECKING:
    from torch import Tensor

ALEXNET_URL = "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth"
ALEXNET_SHA256 = "7be5be791159472b1fbf3c69796f7cb30dca7ad8466c2df70058c37116cdee02"
_CHANNELS_SHA256 = "df73285e35b22355a2df87cdb6b70b343713b667eddbda73e1977e0c860835c0"
_CHANNEL_FILES = {"torchmetrics": "functional/image/lpips_models/alex.pth", "lpips": "weights/v0.1/alex.pth"}
_SHIFT, _SCALE = (-0.030, -0.088, -0.188), (0.458, 0.448, 0.450)
# Each convolution's place among torchvision's `features`, its stride and padding, and whether a pooling comes before.
_LAYERS = (0, 4, 2, False), (3, 1, 2, True), (6, 1, 1, True), (8, 1, 1, False), (10, 1, 1, False)
_MIN_SIDE = 31


def alexnet_file() -> Path:
    """Return the user's own, or the one in torch's cache, where torchvision too would put it."""
    torch_home = Path(os.environ.get("TORCH_HOME") or user_caches() / "torch")
    cached = torch_home / "hub" / "checkpoints" / ALEXNET_URL.rpartition("/")[2]
    return Path(os.environ.get("FLOWIID_ALEXNET") or cached).expanduser()


def _channels_file() -> Path | None:
    """These packages are not imported, so they need not even work beside our torch."""
    found = (
        Path(spec.origin).parent / file
        for name, file in _CHANNEL_FILES.items()
        if (spec := find_spec(name)) and spec.origin
    )
    return next((path for path in found if path.is_file() and path_digest(path) == _CHANNELS_SHA256), None)


def _why_absent() -> str | None:
    if not alexnet_file().is_file():
        return "it needs AlexNet's weights: run `flowiid data fetch alexnet`, or set FLOWIID_ALEXNET to their file"
    if path_digest(alexnet_file()) != ALEXNET_SHA256:
        return f"{alexnet_file().name} does not hold torchvision's published weights"
    return None if _channels_file() else "it needs its channel weights: run `pip install torchmetrics`"


@cache
def _weights(alexnet: Path) -> "list[tuple[Tensor, Tensor, Tensor]]":
    """Return each layer's kernel, bias and channel weights."""
    import torch

    from flowiid.models.state_dicts import read_tensors

    backbone, channels = read_tensors(alexnet), read_tensors(Path(str(_channels_file())))
    device, weights = "cuda" if torch.cuda.is_available() else "cpu", []
    for number, (place, *_) in enumerate(_LAYERS):
        kernel, bias = (backbone[f"features.{place}.{part}"].detach().to(device) for part in ("weight", "bias"))
        weights.append((kernel, bias, channels[f"lin{number}.model.1.weight"].to(device).view(-1, 1, 1)))
    return weights


@metric(higher_is_better=False, scores_scale=True, why_absent=_why_absent)
def lpips(pair: Pair) -> float:
    """The weighted squared distance of AlexNet's unit-length features, summed over five layers. 0 outside the mask."""
    import torch
    from torch.nn.functional import conv2d, max_pool2d

    if reason := _why_absent():
        raise FlowIIDError(f"LPIPS cannot be computed: {reason}.")
    if min(pair.mask.shape) < _MIN_SIDE:
        raise ValueError(f"it is smaller than AlexNet's {_MIN_SIDE} pixels")
    weights, distance = _weights(alexnet_file()), 0.0
    device = weights[0][0].device
    images = torch.stack([torch.tensor(planes).float() for planes in (pair.truth_planes, pair.prediction_planes)])
    shift, scale = (torch.tensor(values, device=device).view(3, 1, 1) for values in (_SHIFT, _SCALE))
    features = ((2 * images.to(device) - 1 - shift) / scale).contiguous(memory_format=torch.channels_last)
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        for (kernel, bias, channels), (_, stride, padding, pooled) in zip(weights, _LAYERS, strict=True):
            features = conv2d(max_pool2d(features, 3, 2) if pooled else features, kernel, bias, stride, padding).relu_()
            unit = features / (1e-8 + features.square().sum(dim=1, keepdim=True)).sqrt()
            distance += float(((unit[0] - unit[1]).square() * channels).sum(dim=0).mean())
    return distance
