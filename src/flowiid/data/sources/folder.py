"""A user's own pairs: `<name>.exr` or `<name>_image.exr`, `<name>_albedo.exr`, and perhaps `<name>_mask.png`."""

from collections import Counter, defaultdict
from itertools import takewhile
from pathlib import Path

from flowiid.common.errors import FlowIIDError
from flowiid.common.listing import File, list_files
from flowiid.common.settings import Settings
from flowiid.data.naming import add_file, hashed_split, lit_views, named_images, without_light
from flowiid.data.sample import SPLITS, Frame, Sample, Split
from flowiid.data.sources import Source, built_in
from flowiid.imaging.color import ColorSpace
from flowiid.imaging.io import UnknownColorSpace, read_mask, read_rgb

_SPLIT_FOLDERS: dict[str, Split] = {"train": "train", "val": "val", "validation": "val", "test": "test"}


class _Declaration(Settings):
    color_space: ColorSpace | None = None


def list_frames(root: Path) -> list[Frame]:
    files = list_files(root)
    declared = [Path(file.path) for file in files if file.name.lower().rpartition("/")[2] == "dataset.yaml"]
    space = _Declaration.load(declared[0]).color_space if declared else None
    images = list(named_images(files))
    levels = zip(*(parts[:-1] for parts, _, _ in images), strict=False)
    wrappers = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))  # folders that hold everything
    by_split: dict[Split | None, dict[str, dict[str, File]]] = defaultdict(lambda: defaultdict(dict))
    for parts, role, file in images:
        folders = [part.lower() for part in (*parts[:-1], root.resolve().name)]
        stated = next((_SPLIT_FOLDERS[part] for part in folders if part in _SPLIT_FOLDERS), None)
        below = [part for part in parts[wrappers:-1] if part.lower() not in _SPLIT_FOLDERS]
        add_file(by_split[stated]["/".join([*below, parts[-1]])], role, file)
    frames = []
    for stated, groups in by_split.items():
        for name, found, problem in lit_views(groups):
            scene = name.rpartition("/")[0] or without_light(name)
            frames.append(Frame(name, scene, stated or hashed_split(scene, with_test=True), found, problem, space))
    return frames


def read(frame: Frame) -> Sample:
    try:
        roles = [role for role in ("image", "albedo", "residual") if role in frame.files]
        layers = {role: read_rgb(frame.files[role], frame.color_space) for role in roles}
    except UnknownColorSpace as error:
        raise FlowIIDError(
            f"{error} Write 'color_space: srgb' or 'linear' in a dataset.yaml in that folder."
        ) from error
    return frame.sample(mask=read_mask(frame.files["mask"]) if "mask" in frame.files else None, **layers)


def remark(root: Path, frames: list[Frame]) -> str | None:
    paths = (f"{root.resolve().name}/{file.name}".lower().split("/") for f in frames for file in f.files.values())
    if all(_SPLIT_FOLDERS.keys() & set(path) for path in paths):
        return None
    counts = Counter(frame.split for frame in frames)
    return (
        f"{root} has no train, val and test folders, so its {len({frame.scene for frame in frames})} scenes are "
        f"split by name: {', '.join(f'{counts[split]} {split}' for split in SPLITS)} frames. "
        "Views of one scene must share a subfolder."
    )


FOLDER = built_in(
    Source("folder", list_frames, read, "A folder of image and albedo pairs. Its owner sets the terms.", remark=remark)
)
