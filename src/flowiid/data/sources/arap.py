"""As Realistic As Possible, as one flat folder or as Luo's `input/ reflectance/ shading/ mask/`."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from flowiid.common.listing import File, list_files
from flowiid.data.naming import add_file, lit_views, named_images, without_light
from flowiid.data.sample import Frame, Sample
from flowiid.imaging.io import FLOAT_SUFFIXES, read_image, read_rgb

CREDIT = "ARAP: Bonneel, Kovacs, Paris and Bala, Intrinsic Decompositions for Image Editing, 2017."
LICENSE = "other"
TEST_ONLY = True


def list_frames(root: Path) -> list[Frame]:
    groups: dict[str, dict[str, File]] = defaultdict(dict)
    for parts, role, file in named_images(list_files(root)):
        add_file(groups[parts[-1].lower()], role, file)
    return [Frame(name, without_light(name), "test", files, problem) for name, files, problem in lit_views(groups)]


def read(frame: Frame) -> Sample:
    files = frame.files
    # ARAP's 8-bit files are linear.
    image, albedo = read_rgb(files["image"], "linear"), read_rgb(files["albedo"], "linear")
    if files["albedo"].suffix in FLOAT_SUFFIXES and albedo.max() > 0:
        albedo = albedo / albedo.max()
    shading = read_rgb(files["shading"], "linear") if "shading" in files else None
    mask = read_image(files["mask"], "linear").mean(axis=2) > 0.5 if "mask" in files else None
    return replace(frame.sample(image, albedo, mask, shading), hdr=files["image"].suffix in FLOAT_SUFFIXES)
