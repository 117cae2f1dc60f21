"""Writes exactly the images that a method must see, and recognises predictions made from other ones."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from flowiid.benchmarks.reading import map_samples
from flowiid.benchmarks.selection import TestSet
from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import digest, write_json
from flowiid.common.outputs import atomic_folder
from flowiid.common.settings import Versioned
from flowiid.data.sample import Sample
from flowiid.imaging.color import ColorSpace, in_space
from flowiid.imaging.io import FLOAT_SUFFIXES, write_codes, write_image
from flowiid.imaging.resize import padded

MANIFEST = "inputs.json"
MASKS = "masks"
DECLARATION = "method.yaml"  # beside predictions
PROVENANCE = "provenance.json"  # beside that, where `decompose` knows it: it can be too large for YAML


class InputsManifest(Versioned):
    format: int = 2
    protocol: str
    color_space: ColorSpace
    samples: dict[str, str]  # key → hash of its files and their preparation


@dataclass(frozen=True)
class Inputs:
    """All the images that a method is to see."""

    protocol: str
    digests: dict[str, str]  # by key
    for_each: Callable[[Callable[[Sample], None]], object]

    @classmethod
    def of(cls, test_set: TestSet) -> Self:
        def for_each(use: Callable[[Sample], None]) -> object:
            return list(map_samples(test_set.read, use, test_set.frames))

        return cls(test_set.protocol.name, test_set.input_digests(), for_each)


def write_inputs(test_set: TestSet, out: Path, suffix: str = "exr", color_space: ColorSpace = "linear") -> None:
    if suffix != "png" and color_space != "linear":
        raise FlowIIDError("Float files are always linear. For another colour space, add --format png.")
    with atomic_folder(out, "inputs") as folder:
        write_images(Inputs.of(test_set), folder, suffix, test_set.display_space(color_space))


def write_images(
    inputs: Inputs,
    folder: Path,
    suffix: str,
    space: ColorSpace,
    side_multiple: int = 1,
    names: Mapping[str, str] | None = None,
) -> None:
    """With `names`, write the images under those, and nothing beside them."""

    def write(sample: Sample) -> None:
        image = padded(sample.image if suffix == "png" else in_space(sample.image, space), side_multiple)
        write_image(folder / f"{names[sample.key] if names else sample.key}.{suffix}", image, space)
        if not names:
            write_codes(folder / MASKS / f"{sample.key}.png", 255 * padded(sample.mask, side_multiple).astype(np.uint8))

    inputs.for_each(write)
    if not names:
        manifest = InputsManifest(protocol=inputs.protocol, color_space=space, samples=inputs.digests)
        write_json(folder / MANIFEST, manifest.plain())


def _released_digests(test_set: TestSet) -> dict[str, str]:
    """Format 1 hashed all of a sample's files. It showed ARAP's HDR images at their own scales, as we no longer do."""
    rescaled = test_set.source.name == "arap" and test_set.protocol.prepare.shading != "recipe"
    stale = {frame.key for frame in test_set.frames if rescaled and frame.files["image"].suffix in FLOAT_SUFFIXES}
    preparation = test_set.preparation
    return {key: "" if key in stale else digest(preparation, files) for key, files in test_set.file_digests.items()}


def check_manifest(path: Path, test_set: TestSet) -> InputsManifest:
    manifest = InputsManifest.load(path)
    needed = _released_digests(test_set) if manifest.format == 1 else test_set.input_digests()
    if other := [key for key, expected in needed.items() if manifest.samples.get(key) != expected]:
        raise FlowIIDError(
            f"{path} shows that these predictions come from inputs of {manifest.protocol}, which differ from those "
            f"needed here ({some(other, 3)}). Run `flowiid inputs {test_set.protocol.name}` and predict again."
        )
    return manifest
