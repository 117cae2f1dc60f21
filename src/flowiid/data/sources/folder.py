"""A user's own pairs: `<name>.exr` or `<name>_image.exr`, `<name>_albedo.exr`, and perhaps more."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from pydantic import PositiveInt

from flowiid.common.errors import FlowIIDError, some
from flowiid.common.listing import File, list_files
from flowiid.common.settings import Settings
from flowiid.data.grouping import RENDERED, Place, place_of, split_folder
from flowiid.data.naming import add_file, is_settings_file, lit_views, named_images, without_light
from flowiid.data.pins import Pins
from flowiid.data.sample import SPLITS, Frame, Sample
from flowiid.data.sources import Source, built_in
from flowiid.imaging.color import AnyColorSpace
from flowiid.imaging.io import UnknownColorSpace, read_image, read_mask

_SET_DEPTH = "set scene_depth in a dataset.yaml: how many folders, and then words of a file's name, make a scene"


class _Described(Settings):
    """A `dataset.yaml`. It holds for its own folder and those below, until one of them says otherwise."""

    color_space: AnyColorSpace | None = None  # of integer files
    scene_depth: PositiveInt | None = None  # counted from its own folder


class _Descriptions:
    def __init__(self, files: list[File]) -> None:
        described = (file for file in files if is_settings_file(file, "dataset"))
        self.by_folder = {tuple(file.folders): _Described.load(Path(file.path)) for file in described}

    def of(self, file: File) -> _Described:
        space, depth, folders = None, None, tuple(file.folders) if self.by_folder else ()
        for length in range(len(folders) + 1):
            if described := self.by_folder.get(folders[:length]):
                above = sum(not split_folder(folder) for folder in folders[:length])
                space = described.color_space or space
                depth = above + described.scene_depth if described.scene_depth else depth
        return _Described.model_construct(color_space=space, scene_depth=depth)


def _placed_frames(root: Path, pins: Pins | None) -> list[tuple[Place, Frame]]:
    files, root_name = list_files(root), root.resolve().name
    descriptions, locate = _Descriptions(files), pins.place_of if pins else place_of
    groups: dict[str, dict[str, File]] = defaultdict(dict)
    for parts, role, file in named_images(files):
        add_file(groups["/".join(parts)], role, file)
    placed = []
    for path, found, problem in lit_views(groups):
        depth = descriptions.of(found.get("image") or next(iter(found.values()))).scene_depth
        place = locate(path.split("/"), root_name, depth)
        spaces = {role: descriptions.of(file).color_space for role, file in found.items() if role != "mask"}
        space = spaces if len(set(spaces.values())) > 1 else next(iter(spaces.values()), None)
        placed.append(
            (
                place,
                Frame(place.key, place.scene, place.split, found, problem, space, lacks_only_truth="image" in found),
            )
        )
    return placed


def list_frames(root: Path, pins: Pins | None = None) -> list[Frame]:
    placed = _placed_frames(root, pins)
    _require_scenes_apart(root, [place for place, _ in placed])
    frames = [frame for _, frame in placed]
    _require_no_copies(frames)
    return frames


def _require_scenes_apart(root: Path, places: list[Place]) -> None:
    splits, splits_around = defaultdict(set), defaultdict(set)
    for place in places:
        splits[place.scene].add(place.split)
        splits_around[place.around].add(place.split)
    divided = [scene for scene, found in splits.items() if len(found) > 1]
    if len(splits_around.keys() - {""}) > 1:  # each has its own split folders, so each may be one scene
        divided += [folder for folder, found in splits_around.items() if folder and len(found) > 1]
    if divided:
        raise FlowIIDError(
            f"{root} has scenes in two splits: {some(divided)}. Keep each in one. If they are no scenes, {_SET_DEPTH}."
        )
    if repeated := [key for key, count in Counter(place.key for place in places).items() if count > 1]:
        raise FlowIIDError(f"{root} has several samples named {some(repeated, 3)}. Rename them, or {_SET_DEPTH}.")


def _require_no_copies(frames: list[Frame]) -> None:
    """Numbered files of one name in two splits are different scenes, unless they hold the same."""
    namesakes = defaultdict(list)
    for frame in frames:
        if frame.key.startswith(f"{frame.split}/") or "/" not in frame.key:
            namesakes[without_light(PurePosixPath(frame.key).name)].append(frame)
    for group in (group for group in namesakes.values() if len({frame.split for frame in group}) > 1):
        images = [(frame, frame.files["image"]) for frame in group if "image" in frame.files]
        for first, one in images:
            for second, other in images:
                if first.split < second.split and one.size() == other.size() and one.read() == other.read():
                    raise FlowIIDError(f"{one} and {other} are the same image, in two splits. Keep it in one.")


def read(frame: Frame) -> Sample:
    spaces = frame.color_space if isinstance(frame.color_space, dict) else dict.fromkeys(frame.files, frame.color_space)
    try:
        layers = {role: read_image(file, spaces[role]) for role, file in frame.files.items() if role != "mask"}
    except UnknownColorSpace as error:
        raise FlowIIDError(
            f"{error} Write 'color_space: srgb' or 'linear' in a dataset.yaml in that folder, or in one above it."
        ) from error
    return frame.sample(mask=read_mask(frame.files["mask"]) if "mask" in frame.files else None, **layers)


def remark(root: Path, frames: list[Frame], pins: Pins | None = None) -> str | None:
    if all(place.stated for place, _ in _placed_frames(root, pins)):
        return None
    scenes = {frame.scene: frame.split for frame in frames}
    counts = Counter(scenes.values())
    found = f"{root} has no train, val and test folders, so its scenes ({some(scenes, 3)}) are split by name: "
    found += f"{', '.join(f'{counts[split]} {split}' for split in SPLITS)}."
    if all(counts[split] for split in SPLITS):
        return found
    return f"{found} That is too few scenes to split. Make those folders, or {_SET_DEPTH}."


FOLDER = built_in(
    Source(
        "folder",
        list_frames,
        read,
        credit="A folder of image and albedo pairs. Its owner sets the terms.",
        remark=remark,
        name_is_global=RENDERED.fullmatch,
    )
)


def pinned_folder(pins: Pins) -> Source:
    return replace(FOLDER, list_frames=partial(list_frames, pins=pins), remark=partial(remark, pins=pins))
