"""Applies a network to an image of any size and exposure."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from flowiid.common.errors import FlowIIDError
from flowiid.imaging.color import Image, Mask, as_rgb, channel_mean, percentile, tonemap_scale
from flowiid.imaging.resize import resize_area, scaled, size_of
from flowiid.imaging.upsample import extend_outside, upsample_shading
from flowiid.models.checkpoint import GRAPH, WEIGHTS, Checkpoint
from flowiid.models.config import CheckpointInfo, Inference

Engine = Callable[[Image, Image], Image]  # 1×3×H×W image and 1×C×h×w noise → 1×1×H×W shading

SHADING_LEVEL = 0.8  # the recipe's default: where a guided model, which learns no scale, puts its 90th percentile


class Decomposition(NamedTuple):
    """Linear float32. Their product is the image."""

    albedo: Image  # H×W×3
    shading: Image  # H×W×1


class Decomposer:
    def __init__(self, engine: Engine, info: CheckpointInfo, file: Path) -> None:
        self.engine, self.info, self.file = engine, info, file

    @classmethod
    def load(cls, model: str | Path, precision: str = "float32", **changes: object) -> Self:
        """Load a built-in model, a checkpoint or an ONNX file. `changes` replace its `Inference` settings."""
        from flowiid.models.onnx_engine import load_onnx

        if Path(model).suffix.lower() == ".onnx":
            engine, stored = load_onnx(Path(model))
            info = _changed(stored, changes)
            if info.inference.steps != stored.inference.steps or precision != "float32":
                raise FlowIIDError(f"{model} has its steps and precision built in. Use the checkpoint to change them.")
            return cls(engine, info, Path(model))
        checkpoint = Checkpoint.open(model)
        info, graph = _changed(checkpoint.info, changes), checkpoint.folder / GRAPH
        if graph.exists() and precision == "float32":
            engine, stored = load_onnx(graph)
            if stored.inference.steps == info.inference.steps:
                return cls(engine, info, checkpoint.folder / WEIGHTS)
        from flowiid.models.engine import make_engine

        return cls(
            make_engine(checkpoint.network(), info.inference.steps, precision), info, checkpoint.folder / WEIGHTS
        )

    def __call__(self, image: Image, mask: Mask | None = None) -> Decomposition:
        """Decompose a linear H×W×C image. Pixels outside `mask` are black to the network."""
        image, settings = as_rgb(image), self.info.inference
        size = scaled(size_of(image), min(1, settings.size / math.sqrt(math.prod(size_of(image)))))
        if mask is None or mask.all():
            small, valid = resize_area(image, size), np.ones(size, bool)
        else:
            cover = resize_area(mask[..., None].astype(np.float32), size)
            small, valid = (
                resize_area(image * mask[..., None], size) / np.maximum(cover, 0.5) * (cover > 0.5),
                cover[..., 0] > 0.5,
            )
        peak = percentile(small[::2, ::2], 99, valid[::2, ::2])
        gain = np.float32(np.clip(peak, *settings.exposure) / peak if peak > 1e-20 else 1)
        small = np.maximum(small * gain, 0)
        # A guided model works in logs, where highlights above 1 are just more light.
        shading = self._predict(np.minimum(small, 16 if self.info.model.guided else 1))
        if self.info.model.guided:
            shading = shading * np.float32(tonemap_scale(shading[::2, ::2], valid[::2, ::2], SHADING_LEVEL) or 1)
        if size != size_of(image):
            inside = (extend_outside(layer, valid) for layer in (shading, channel_mean(small)))
            shading = upsample_shading(next(inside), next(inside), channel_mean(image) * gain)
        # The floor comes before the division, so that the product stays exact.
        shading = np.maximum(shading, np.float32(settings.floor)) / gain
        return Decomposition(image / shading, shading)

    def _predict(self, image: Image) -> Image:
        config, (height, width) = self.info.model, size_of(image)
        padding = (0, -height % config.side_multiple), (0, -width % config.side_multiple), (0, 0)
        padded = np.pad(image, padding, mode="symmetric")
        shape = 1, config.latent_channels, *(side // config.latent_stride for side in size_of(padded))
        # The same noise for every image of a size, so that neither order nor batch changes a result.
        noise = (
            np.random.RandomState(0).standard_normal(shape)
            if self.info.inference.noise == "seeded"
            else np.zeros(shape)
        )
        return self.engine(padded.transpose(2, 0, 1)[None], noise.astype(np.float32))[0, 0, :height, :width, None]


def _changed(info: CheckpointInfo, changes: dict[str, object]) -> CheckpointInfo:
    given = {name: value for name, value in changes.items() if value is not None}
    return info.model_copy(update={"inference": Inference.parse(info.inference.plain() | given, "Inference settings")})
