"""The types that carry data: a Frame says where a Sample's files are, and a Source turns one into the other."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from flowiid.common.errors import FlowIIDError
from flowiid.common.listing import File
from flowiid.imaging.color import ColorSpace, Image, Mask

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")


@dataclass(frozen=True)
class Judgements:
    """People's answers to "which of these two points is darker?"."""

    points: NDArray[np.float64]  # N×2×2: comparison, first or second point, (x, y) in 0…1
    darker: NDArray[np.int64]  # 1, 2, or 0 for equal
    weights: NDArray[np.float64]


@dataclass(frozen=True)
class Sample:
    """Linear light, float32, H×W×C. A dataset that lacks a truth leaves it None."""

    key: str
    scene: str
    split: Split
    image: Image
    albedo: Image | None
    shading: Image | None
    mask: Mask
    judgements: Judgements | None = None
    hdr: bool = True


@dataclass(frozen=True, slots=True)
class Frame:
    key: str
    scene: str
    split: Split
    files: dict[str, File] = field(default_factory=dict)  # by role: image, albedo, mask and so on
    problem: str | None = None  # why it cannot be read, where the listing already shows that
    color_space: ColorSpace | None = None

    def sample(self, image: Image, albedo: Image, mask: Mask | None = None, shading: Image | None = None) -> Sample:
        for role, layer in (("albedo", albedo), ("mask", mask), ("shading", shading)):
            if layer is not None and layer.shape[:2] != image.shape[:2]:
                raise FlowIIDError(
                    f"{self.files[role]} is {layer.shape[1]}×{layer.shape[0]}, "
                    f"but its image is {image.shape[1]}×{image.shape[0]}."
                )
        valid = np.ones(image.shape[:2], bool) if mask is None else mask
        return Sample(self.key, self.scene, self.split, image, albedo, shading, valid)


class Source(Protocol):
    """A module in `flowiid.data.sources`.

    It may also set `TEST_ONLY`, and define `official(root)`: the split of each frame or scene in a whole copy.
    """

    CREDIT: str
    LICENSE: str  # as a dataset card spells it

    def list_frames(self, root: Path) -> list[Frame]: ...

    def read(self, frame: Frame) -> Sample: ...
