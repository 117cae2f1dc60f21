"""One reader per dataset. A module here that fits `Source` is a source of that name."""

import pkgutil
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import cast

from flowiid.common.errors import FlowIIDError, some
from flowiid.data.sample import Frame, Sample, Source

SOURCE_NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__))


def get_source(name: str) -> Source:
    if name not in SOURCE_NAMES:
        raise FlowIIDError(f"There is no source named {name}. Choose from: {', '.join(SOURCE_NAMES)}.")
    return cast(Source, import_module(f"{__name__}.{name}"))


def list_frames(source: str, root: Path) -> list[Frame]:
    frames = sorted(get_source(source).list_frames(root), key=lambda frame: frame.key)
    if not frames:
        raise FlowIIDError(f"{root} holds no {source} frames. docs/data.md shows the layout that is expected.")
    splits: dict[str, set[str]] = {}
    for frame in frames:
        splits.setdefault(frame.scene, set()).add(frame.split)
    require_disjoint(splits, root)
    return frames


def require_disjoint(splits_of_scene: Mapping[str, set[str]], origin: object) -> None:
    if leaked := [scene for scene, splits in splits_of_scene.items() if len(splits) > 1]:
        raise FlowIIDError(f"{origin} has scenes in two splits: {some(leaked)}. Keep each in one, or rename them.")


def read_frame(source: str, frame: Frame) -> Sample:
    if frame.problem:
        raise FlowIIDError(frame.problem)
    return get_source(source).read(frame)
