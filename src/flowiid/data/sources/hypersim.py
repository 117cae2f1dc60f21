"""Hypersim, unpacked or in its zips, with the official split."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import digest
from flowiid.common.listing import File, list_files
from flowiid.common.progress import progress
from flowiid.data.fetch import Download, Order
from flowiid.data.naming import add_file, missing
from flowiid.data.recipe import Unusable
from flowiid.data.sample import SPLITS, Frame, Sample, Split
from flowiid.data.sources import Source, built_in

SPLIT_FILE = "metadata_images_split_scene_v1.csv"
_ROLES = {
    "color": "image",
    "diffuse_reflectance": "albedo",
    "render_entity_id": "mask",
    "diffuse_illumination": "shading",
    "residual": "residual",
}
_BASIC, _LIGHTING = ("color", "diffuse_reflectance", "render_entity_id"), ("diffuse_illumination", "residual")
_MEMBER = re.compile(
    rf"(ai_\d+_\d+)/images/scene_(cam_\d+)_(?:final|geometry)_hdf5/frame\.(\d+)\.({'|'.join(_ROLES)})\.hdf5$"
)
_SCENE_URL = "https://docs-assets.developer.apple.com/ml-research/datasets/hypersim/v1/scenes/{}.zip"
_SPLIT_URL = f"https://raw.githubusercontent.com/apple/ml-hypersim/main/evermotion_dataset/analysis/{SPLIT_FILE}"
_BROKEN = "ai_004_009/cam_01/", "ai_038_007/cam_00/"
_COLUMNS = "scene_name", "camera_name", "frame_id", "split_partition_name"

FrameId = tuple[str, str, int]


def read_split_file(file: File) -> dict[FrameId, Split]:
    """Return the split of every released frame."""
    lines = file.read().decode("utf-8-sig", "replace").lower().splitlines()
    header = next((at for at, line in enumerate(lines) if all(column in line for column in _COLUMNS)), None)
    if header is None:
        raise FlowIIDError(f"{file} lacks the columns {', '.join(_COLUMNS)}. Fetch it again.")
    splits: dict[FrameId, Split] = {}
    rows = csv.reader(io.StringIO("\n".join(lines[header:])), delimiter=max(",;\t|", key=lines[header].count))
    try:
        names = [cell.strip() for cell in next(rows)]
        columns = [names.index(column) for column in _COLUMNS]
        for row in rows:
            if "".join(row).strip():
                scene, camera, number, split = (row[column].strip() for column in columns)
                if split:
                    splits[scene, camera, int(number)] = SPLITS[SPLITS.index(split)]
    except (ValueError, IndexError, csv.Error) as error:
        raise FlowIIDError(
            f"{file}, line {header + rows.line_num}, is not a frame with its split. Fetch it again."
        ) from error
    return splits


def _key(scene: str, camera: str, number: int) -> str:
    return f"{scene}/{camera}/frame.{number:04d}"


def official(root: Path) -> dict[str, Split]:
    split_file = next(file for file in list_files(root, archives=True) if file.name.lower().endswith(SPLIT_FILE))
    return {_key(*frame): split for frame, split in read_split_file(split_file).items()}


def list_frames(root: Path, layers: Sequence[str] = _BASIC, optional: Sequence[str] = ()) -> list[Frame]:
    """The `optional` layers are needed as soon as any test frame has one."""
    found: dict[FrameId, dict[str, File]] = defaultdict(dict)
    split_file = None
    for file in list_files(root, archives=True):
        name = file.name.lower()
        if (match := _MEMBER.search(name)) and match[4] in (*layers, *optional):
            add_file(found[match[1], match[2], int(match[3])], _ROLES[match[4]], file)
        elif name.endswith(SPLIT_FILE):
            split_file = file
    if split_file is None:
        raise FlowIIDError(f"{root} lacks {SPLIT_FILE}. `flowiid data fetch hypersim` brings it.")
    splits = read_split_file(split_file)
    scene_splits = {scene: split for (scene, _, _), split in splits.items()}
    if any(_ROLES[layer] in files for id, files in found.items() if splits.get(id) == "test" for layer in optional):
        layers = [*layers, *optional]
    frames = []
    for (scene, camera, number), files in found.items():
        key = _key(scene, camera, number)
        whole = all(_ROLES[layer] in files for layer in layers)
        problem = None if whole else missing(files, {_ROLES[layer]: f"{key}.{layer}.hdf5" for layer in layers})
        if (scene, camera, number) not in splits:
            problem = f"{key} is not in the official split."
        frames.append(
            Frame(key, scene, splits.get((scene, camera, number), scene_splits.get(scene, "train")), files, problem)
        )
    return frames


def read(frame: Frame) -> Sample:
    from flowiid.imaging.hdf5 import read_hdf5

    if frame.key.startswith(_BROKEN):
        raise Unusable(f"{frame.key} was released broken.")
    layers = {role: read_hdf5(file, 3) for role, file in frame.files.items() if role != "mask"}
    mask = read_hdf5(frame.files["mask"], 1)[..., 0] != -1 if "mask" in frame.files else None
    return frame.sample(mask=mask, **layers)


def _without_lighting(_root: Path, frames: list[Frame]) -> str | None:
    if any("shading" in frame.files for frame in frames if frame.split == "test"):
        return None
    return "Without Hypersim's diffuse_illumination and residual files, only the albedo is scored."


def fetch(order: Order, layers: Sequence[str] = _BASIC) -> list[Download]:
    """Take a few of each frame's many files."""
    from flowiid.data.fetch.zip_members import members_of_zip

    if not (split_file := order.folder / SPLIT_FILE).exists():
        order.locate(_SPLIT_URL).download(split_file, lambda _: None)
    released = {scene: split for (scene, _, _), split in read_split_file(File.at(split_file)).items()}
    if unknown := set(order.scenes) - released.keys():
        raise FlowIIDError(f"Hypersim has no released scene {some(sorted(unknown))}.")
    everything = not (order.scenes or order.splits)
    wanted = [
        scene for scene, split in released.items() if everything or scene in order.scenes or split in order.splits
    ]
    keys = set(order.keys)
    if keys:
        wanted = [scene for scene in wanted if any(key.startswith(f"{scene}/") for key in keys)]

    def is_wanted(member: str) -> bool:
        match = _MEMBER.search(member)
        return bool(match and match[4] in layers and (not keys or _key(match[1], match[2], int(match[3])) in keys))

    downloads, which = [], "" if layers == _BASIC and not keys else f"-{digest(layers, sorted(keys))}"
    with progress("read Hypersim's zip directories", len(wanted)) as advance:
        for scene in wanted:
            if not order.receipt(scene + which).exists():
                downloads.append(members_of_zip(order, scene + which, _SCENE_URL.format(scene), is_wanted))
            advance()
    return downloads


HYPERSIM = built_in(
    Source(
        "hypersim",
        list_frames,
        read,
        credit="Hypersim: Roberts et al., 2021.",
        license="cc-by-sa-3.0",
        fetch=fetch,
        official=official,
        all_scenes=lambda root: {key.partition("/")[0] for key in official(root)},
        title="Hypersim",
        obtained="`flowiid data fetch hypersim`",
        met_real_files="One colour frame, and the split file",
        corpus=True,
    )
)
_ALL, _SCORED = (*_BASIC, *_LIGHTING), _BASIC[:2]
LIGHTING = built_in(
    replace(HYPERSIM, list_frames=partial(list_frames, layers=_ALL), fetch=partial(fetch, layers=_ALL)),
    "hypersim-lighting",
)
MARIGOLD = built_in(
    replace(
        HYPERSIM,
        list_frames=partial(list_frames, layers=_SCORED, optional=_LIGHTING),
        fetch=partial(fetch, layers=(*_SCORED, *_LIGHTING)),
        remark=_without_lighting,
        obtained="`flowiid data fetch hypersim --protocol hypersim-marigold`",
    ),
    "hypersim-marigold",
)
