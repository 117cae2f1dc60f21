"""Applies a network to an image of any size and exposure."""

import math
import shutil
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import numpy as np

from flowiid.common.errors import FlowIIDError
from flowiid.common.progress import say
from flowiid.imaging.color import Image, Mask, as_rgb, channel_mean, masked, percentile, tonemap_scale
from flowiid.imaging.resize import padded, resize_area, scaled, size_of
from flowiid.imaging.upsample import extend_outside, upsample_shading
from flowiid.models.checkpoint import GRAPH, WEIGHTS, Checkpoint, CheckpointInfo
from flowiid.models.runtime import Engine

SHADING_LEVEL = 0.8  # the recipe's default: where a model that learns no scale puts its 90th percentile
_SPARSE = np.s_[::3, ::3]  # enough pixels for a percentile


class Decomposition(NamedTuple):
    """Linear float32. Their product is the image."""

    albedo: Image  # H×W×3
    shading: Image  # H×W×1


class Decomposer:
    def __init__(self, engine: Engine, info: CheckpointInfo, file: Path) -> None:
        self.engine, self.info, self.file = engine, info, file

    @classmethod
    def load(cls, model: str | Path, precision: str = "float32", many: bool = False, **changes: object) -> Self:
        """Load a built-in model, a checkpoint or an ONNX file. `changes` replace its `Inference` settings.

        A compact checkpoint starts quickly on its graph. For `many` images, a GPU is worth torch's start-up.
        """
        from flowiid.models.runtime.compact import graph_fits
        from flowiid.models.runtime.onnx_engine import Graph

        if Path(model).suffix.lower() == ".onnx":
            graph = Graph(Path(model))
            info = graph.info.changed(inference=graph.info.inference.changed(**changes))
            if info.inference.steps != graph.info.inference.steps or precision != "float32":
                raise FlowIIDError(f"{model} has its steps and precision built in. Use the checkpoint to change them.")
            return cls(graph, info, Path(model))
        checkpoint = Checkpoint.open(model)
        info = checkpoint.info.changed(inference=checkpoint.info.inference.changed(**changes))
        if (checkpoint.folder / GRAPH).exists() and precision == "float32" and not (many and _has_gpu()):
            graph = Graph(checkpoint.folder / GRAPH)
            if not graph_fits(graph, checkpoint):
                say(f"{graph.path} was made from other weights than {WEIGHTS}, so it is not used.")
            elif graph.info.inference.steps == info.inference.steps:
                return cls(graph, info, checkpoint.folder / WEIGHTS)
        from flowiid.models.runtime.torch_engine import make_engine

        return cls(
            make_engine(checkpoint.network(), info.inference.steps, precision), info, checkpoint.folder / WEIGHTS
        )

    def __call__(self, image: Image, mask: Mask | None = None) -> Decomposition:
        """Decompose a linear H×W×C image. Pixels outside `mask` are black to the network."""
        image, settings, architecture = as_rgb(image), self.info.inference, self.info.architecture
        mask = np.ones(size_of(image), bool) if mask is None else mask
        if settings.blank_background:
            mask = mask & ~_black_surround(image)
        small, valid = shrunk(image, mask, settings.size)
        peak = percentile(small[_SPARSE], 99, valid[_SPARSE])
        gain = np.float32(np.clip(peak, *settings.exposure) / peak if peak > 1e-20 else 1)
        seen = masked(
            np.clip(small * gain, 1e-8, architecture.brightest), valid
        )  # only masked pixels are exactly black
        shading = self._predict(seen)
        if settings.flips:
            mirrored = [np.flip(self._predict(np.flip(seen, axes).copy()), axes) for axes in (0, 1, (0, 1))]
            shading = np.exp(np.log(np.maximum([shading, *mirrored], 1e-8)).mean(axis=0))
        if not architecture.learns_scale:
            shading = shading * np.float32(tonemap_scale(shading[_SPARSE], valid[_SPARSE], SHADING_LEVEL) or 1)
        if size_of(small) != size_of(image):
            shading, grey = (extend_outside(layer, valid) for layer in (shading, channel_mean(small) * gain))
            shading = upsample_shading(shading, grey, channel_mean(image) * gain)
        # The floor comes before the division, so that the product stays exact.
        shading = np.maximum(masked(shading, mask) if settings.blank_background else shading, settings.floor) / gain
        return Decomposition(image / shading, shading)

    def _predict(self, image: Image) -> Image:
        architecture, (height, width) = self.info.architecture, size_of(image)
        whole = padded(image, architecture.side_multiple)
        inputs = [whole.transpose(2, 0, 1)[None]]
        if shape := architecture.noise_shape(self.info.model, 1, *size_of(whole)):
            # The same noise for every image of a size, so that neither order nor batch changes a result.
            seeded = self.info.inference.noise == "seeded"
            noise = np.random.RandomState(0).standard_normal(shape) if seeded else np.zeros(shape)
            inputs.append(noise.astype(np.float32))
        return self.engine(*inputs)[0, 0, :height, :width, None]


def _has_gpu() -> bool:
    return bool(shutil.which("nvidia-smi")) and import_module("torch").cuda.is_available()


def _black_surround(image: Image) -> Mask:
    if all(edge.any(axis=1).all() for edge in (image[0], image[-1], image[:, 0], image[:, -1])):
        return np.zeros(size_of(image), bool)
    black = np.pad(channel_mean(image)[..., 0] == 0, 1, constant_values=True).view(np.uint8)
    return cv2.floodFill(black, None, (0, 0), 2)[1][1:-1, 1:-1] == 2


def shrunk(image: Image, mask: Mask, side: int) -> tuple[Image, Mask]:
    """Return the image with at most side² pixels. Masked ones do not darken their neighbours."""
    size = scaled(size_of(image), min(1, side / math.sqrt(mask.size)))
    if mask.all():
        return resize_area(image, size), np.ones(size, bool)
    cover = resize_area(mask.astype(np.float32), size)
    return resize_area(masked(image, mask), size) / np.maximum(cover, 0.5)[..., None], cover > 0.5
