"""Writes exactly the images that a method must see, and recognises predictions made from other ones."""

from pathlib import Path

import numpy as np

from flowiid.benchmarks.reading import map_samples
from flowiid.benchmarks.selection import TestSet
from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import write_json
from flowiid.common.outputs import atomic_folder
from flowiid.common.settings import Versioned
from flowiid.data.sample import Sample
from flowiid.imaging.color import ColorSpace
from flowiid.imaging.io import write_codes, write_image

MANIFEST = "inputs.json"
MASKS = "masks"
DECLARATION = "method.yaml"  # beside predictions
PROVENANCE = "provenance.json"  # beside that, where `decompose` knows it: it can be too large for YAML


class InputsManifest(Versioned):
    protocol: str
    color_space: ColorSpace
    samples: dict[str, str]  # key → hash of its files and their preparation


def write_inputs(test_set: TestSet, out: Path, suffix: str = "exr", color_space: ColorSpace = "linear") -> None:
    if suffix != "png" and color_space != "linear":
        raise FlowIIDError("Float files are always linear. For another colour space, add --format png.")
    with atomic_folder(out, "inputs") as folder:

        def write(sample: Sample) -> None:
            write_image(folder / f"{sample.key}.{suffix}", sample.image, color_space)
            write_codes(folder / MASKS / f"{sample.key}.png", 255 * sample.mask.astype(np.uint8))

        list(map_samples(test_set.read, write, test_set.frames))
        manifest = InputsManifest(
            protocol=test_set.protocol.name, color_space=color_space, samples=test_set.input_digests()
        )
        write_json(folder / MANIFEST, manifest.plain())


def check_manifest(path: Path, test_set: TestSet) -> InputsManifest:
    manifest = InputsManifest.load(path)
    if other := [key for key, expected in test_set.input_digests().items() if manifest.samples.get(key) != expected]:
        raise FlowIIDError(
            f"{path} shows that these predictions come from inputs of {manifest.protocol}, which differ from those "
            f"needed here ({some(other, 3)}). Run `flowiid inputs {test_set.protocol.name}` and predict again."
        )
    return manifest
