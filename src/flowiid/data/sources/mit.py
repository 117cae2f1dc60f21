"""MIT Intrinsic Images, with Barron and Malik's split. A sample is `<object>` or `<object>_light<kk>`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from flowiid.common.errors import FlowIIDError
from flowiid.common.listing import File, list_files
from flowiid.data.fetch import by_hand, from_archive
from flowiid.data.naming import add_file, missing
from flowiid.data.sample import Frame, Sample, Split
from flowiid.data.sources import Source, built_in
from flowiid.imaging.color import Image, channel_mean, decode
from flowiid.imaging.io import read_mask, read_stored

TRAIN = "apple", "box", "cup1", "dinosaur", "frog1", "panther", "paper1", "phone", "squirrel", "teabag2"
TEST = "cup2", "deer", "frog2", "paper2", "pear", "potato", "raccoon", "sun", "teabag1", "turtle"
_LIGHTS = [f"light{number:02d}" for number in range(1, 11)]


# The first and last row and column that SIRFS scores of each test object under natural light.
_NATURAL_CROPS = {
    "cup2": (83, 389, 21, 282),
    "deer": (0, 326, 13, 386),
    "frog2": (11, 245, 26, 327),
    "paper2": (38, 416, 18, 493),
    "pear": (16, 306, 21, 258),
    "potato": (5, 172, 14, 322),
    "raccoon": (46, 313, 50, 428),
    "sun": (27, 586, 11, 494),
    "teabag1": (5, 257, 9, 266),
    "turtle": (17, 284, 18, 431),
}


def list_frames(root: Path, lights: Sequence[str] = _LIGHTS, shading: str = "shading") -> list[Frame]:
    objects: dict[str, dict[str, File]] = defaultdict(dict)
    for file in list_files(root):
        if file.suffix == ".png" and file.folders and (name := file.folders[-1].lower()) in TRAIN + TEST:
            add_file(objects[name], file.stem.lower(), file)
    frames = []
    for name, stems in objects.items():
        split: Split = "train" if name in TRAIN else "test"
        for view in ("diffuse", *lights):
            wanted = {"image": view, "albedo": "reflectance", "mask": "mask"}
            if view == "diffuse":  # shading.png belongs to this image alone
                wanted["shading"] = shading
            files = {role: stems[stem] for role, stem in wanted.items() if stem in stems}
            problem = missing(files, {role: f"{name}/{stem}.png" for role, stem in wanted.items()})
            if "shading_color" in stems and shading != "shading_color":
                problem = f"{name} is of MIT-Berkeley-Natural, whose source and protocol are called mit-natural."
            frames.append(Frame(name if view == "diffuse" else f"{name}_{view}", name, split, files, problem))
    return frames


def _read_16_bits(file: File) -> Image:
    codes = read_stored(file)
    if codes.dtype != np.uint16:
        raise FlowIIDError(f"{file} is not 16-bit, as MIT's files are. It was saved again: fetch the original.")
    return decode(codes, "linear")


def read(frame: Frame) -> Sample:
    files = frame.files
    image, truth = _read_16_bits(files["image"]), {"albedo": _read_16_bits(files["albedo"])}
    if "shading" in files:
        truth["shading"] = channel_mean(_read_16_bits(files["shading"]))
    return replace(frame.sample(image, read_mask(files["mask"]), **truth), rough_shading=True)


def read_natural(frame: Frame) -> Sample:
    layers = {role: _read_16_bits(file) for role, file in frame.files.items() if role != "mask"}
    sample = frame.sample(mask=read_stored(frame.files["mask"])[..., 0] > 0, **layers)
    if frame.scene not in _NATURAL_CROPS:
        return sample
    top, bottom, left, right = _NATURAL_CROPS[frame.scene]

    def cropped(layer: np.ndarray) -> np.ndarray:
        return layer[top : bottom + 1, left : right + 1].copy()

    truth = {component: cropped(layer) for component, layer in sample.truth.items()}
    return replace(sample, image=cropped(sample.image), mask=cropped(sample.mask), truth=truth)


MIT = built_in(
    Source(
        "mit",
        list_frames,
        read,
        credit="MIT Intrinsic Images: Grosse, Johnson, Adelson and Freeman, 2009. For research use.",
        license="other",
        aliases=("MIT Intrinsic", "MIT Berkeley", "Grosse"),
        all_scenes=lambda _: TRAIN + TEST,
        fetch=from_archive("mit", "http://people.csail.mit.edu/rgrosse/intrinsic/intrinsic-data.tar.gz"),
        title="MIT Intrinsic Images",
        obtained="`flowiid data fetch mit`",
        met_real_files="Yes",
    )
)
NATURAL = built_in(
    replace(
        MIT,
        list_frames=partial(list_frames, lights=(), shading="shading_color"),
        read=read_natural,
        credit="MIT-Berkeley Intrinsic Images: Barron and Malik, 2015. For research use.",
        fetch=by_hand("MIT-Berkeley-Natural comes with Barron and Malik's SIRFS release. Put its objects in {}."),
        title="MIT-Berkeley-Natural",
        obtained="By hand; `flowiid data fetch mit-natural` says how",
    ),
    "mit-natural",
)
