"""The types that carry data: a Frame says where a Sample's files are."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowiid.common.errors import FlowIIDError
from flowiid.common.listing import File
from flowiid.data.data_settings import Recipe
from flowiid.imaging.color import ColorSpace, Image, Mask, as_rgb

_LIGHT = re.compile(r"(?i)[_/](light_?|dir_)\d+$")
Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")

# image = albedo × shading + residual. Shading is grey or RGB, and the residual is what is not diffuse.
COMPONENTS = "albedo", "shading", "residual"
Components = Mapping[str, Image]  # any of them, by name


def view_of(key: str) -> str | None:
    """Return the name that a sample shares with the same view under other lights, if it is named as one of those."""
    return _LIGHT.sub("", key) if _LIGHT.search(key) else None


@dataclass(frozen=True)
class Judgements:
    """People's answers to "which of these two points is darker?"."""

    points: NDArray[np.float64]  # N×2×2: comparison, first or second point, (x, y) in 0…1
    darker: NDArray[np.int64]  # 1, 2, or 0 for equal
    weights: NDArray[np.float64]


class Patches(NamedTuple):
    """Regions of a photograph whose albedo was measured."""

    regions: NDArray[np.intp]  # a small map of each pixel's region, or −1
    colors: NDArray[np.float64]  # regions × 3, linear


@dataclass(frozen=True)
class Sample:
    """One image with what is known of it. Images are linear light, float32, H×W×C, and the mask is H×W."""

    key: str
    scene: str
    split: Split
    image: Image
    mask: Mask
    truth: Components
    judgements: Judgements | None = None
    patches: Patches | None = None
    omitted: str | None = None  # why a part of its truth is left out
    hdr: bool = True  # False: the image is already in display range
    recipe: Recipe | None = None  # which has made it already
    rough_shading: bool = False  # the true shading is only near image / albedo, and the recipe takes the latter


@dataclass(frozen=True, slots=True)
class Frame:
    """A sample before it is read. `key` is unique in its dataset, and the frames of one `scene` share a split."""

    key: str
    scene: str
    split: Split
    files: dict[str, File] = field(default_factory=dict)  # by role: image, albedo, mask and so on
    problem: str | None = None  # why it cannot be read, where the listing already shows that
    color_space: ColorSpace | dict[str, ColorSpace | None] | None = None  # of its integer files, perhaps by role
    lacks_only_truth: bool = False  # the problem is its albedo alone
    marks: str = ""  # those of the files that it was made from, if it is not read from them

    @property
    def view(self) -> str | None:
        return view_of(self.key)

    def sample(self, image: Image, mask: Mask | None = None, **truth: Image) -> Sample:
        """Return this frame's sample, as in `frame.sample(image, mask, albedo=albedo)`. No mask keeps every pixel."""
        if unknown := truth.keys() - set(COMPONENTS):
            raise FlowIIDError(f"{self.key}: {min(unknown)} is not one of the components {', '.join(COMPONENTS)}.")
        for role, layer in {"image": image, **truth}.items():
            if layer.dtype.kind != "f" or layer.ndim != 3 or layer.shape[2] not in (1, 3):
                raise FlowIIDError(
                    f"The {role} of {self.key} holds {layer.dtype} in the shape {layer.shape}. "
                    "Read it as linear floats, H×W×3 or H×W×1."
                )
        valid = np.ones(image.shape[:2], bool) if mask is None else mask
        if valid.dtype != bool or valid.ndim != 2:
            raise FlowIIDError(f"The mask of {self.key} holds {valid.dtype} in the shape {valid.shape}, not H×W bool.")
        for role, shape in {"mask": valid.shape, **{name: layer.shape for name, layer in truth.items()}}.items():
            if shape[:2] != image.shape[:2]:
                raise FlowIIDError(
                    f"{self.files.get(role, f'The {role} of {self.key}')} is {shape[1]}×{shape[0]}, "
                    f"but its image is {image.shape[1]}×{image.shape[0]}."
                )
        layers = {name: layer.astype(np.float32, copy=False) for name, layer in truth.items()}
        if "albedo" in layers:
            layers["albedo"] = as_rgb(layers["albedo"])
        return Sample(self.key, self.scene, self.split, as_rgb(image.astype(np.float32, copy=False)), valid, layers)
