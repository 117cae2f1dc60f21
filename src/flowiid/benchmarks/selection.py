"""Chooses a protocol's samples from a copy of a dataset, and fingerprints their files."""

import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from flowiid.benchmarks.prepare import prepare
from flowiid.benchmarks.protocol import Protocol, Selection
from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import digest
from flowiid.common.listing import File
from flowiid.common.parallel import core_count
from flowiid.data.recipe import Unusable
from flowiid.data.sample import Frame
from flowiid.data.sources import get_source, list_frames, read_frame
from flowiid.imaging.color import channel_mean
from flowiid.imaging.resize import resize_area


@dataclass(frozen=True)
class TestSet:
    protocol: Protocol
    source: str
    frames: list[Frame]
    lights: dict[str, list[Frame]]  # every light of each scene, for methods that ask for them
    missing: list[str]  # not empty only if the user asked for a subset
    duplicates: dict[str, str]  # removed scene → the one that was kept
    unusable: list[str]  # why each frame that the recipe rejects was left out

    @cached_property
    def file_digests(self) -> dict[str, str]:
        """A hash of each sample's files. Contents count and names do not, so any layout of one dataset agrees."""
        return _digest_frames(self.frames)

    @cached_property
    def light_digests(self) -> dict[str, str]:
        return _digest_frames([frame for scene in self.scenes for frame in self.lights.get(scene, [])])

    @property
    def scenes(self) -> set[str]:
        return {frame.scene for frame in self.frames}

    def fingerprint(self) -> str:
        return digest(self.protocol.fingerprint(), self.source, self.file_digests)

    def input_digests(self) -> dict[str, str]:
        preparation = self.protocol.prepare.model_dump(mode="json", exclude_defaults=True)
        return {key: digest(preparation, files) for key, files in self.file_digests.items()}


def _digest_frames(frames: list[Frame]) -> dict[str, str]:
    files = list({file for frame in frames for file in frame.files.values()})
    with ThreadPoolExecutor(core_count()) as pool:
        hashes = dict(zip(files, pool.map(File.digest, files), strict=True))
    return {
        f.key: digest({role: hashes[file] for role, file in f.files.items()}, f.scene, f.color_space) for f in frames
    }


def select(
    protocol: Protocol, data: Path, source: str | None = None, extra: Path | None = None, subset: bool = False
) -> TestSet:
    source = source or protocol.source or "folder"
    everything, frames, missing = list_samples(protocol, data, source, extra, subset)
    unusable = _find_unusable(protocol, source, frames) if protocol.samples.skip_unusable else {}
    frames = [frame for frame in frames if frame.key not in unusable]
    if not frames:
        raise FlowIIDError(f"{data} holds no usable sample: {some(unusable.values(), 2)}")
    likeness = protocol.samples.duplicates
    duplicates = find_duplicates(source, frames, likeness) if likeness else {}
    lights = defaultdict(list)
    for frame in everything:
        if re.search(r"(?i)[_/](light|dir_)\d+$", frame.key):
            lights[frame.scene].append(frame)
    kept = [frame for frame in frames if frame.scene not in duplicates]
    return TestSet(protocol, source, kept, dict(lights), missing, duplicates, list(unusable.values()))


def list_samples(
    protocol: Protocol, data: Path, source: str, extra: Path | None, subset: bool
) -> tuple[list[Frame], list[Frame], list[str]]:
    """Return all frames, the protocol's, and what is missing. This reads no image."""
    everything = list_frames(source, data)
    frames, missing = _choose(protocol.samples, everything)
    if (official := getattr(get_source(source), "official", None)) and not (
        protocol.samples.scenes or protocol.samples.keys
    ):
        present = {name for frame in everything for name in (frame.key, frame.scene)}
        wanted = (name for name, split in official(data).items() if protocol.samples.split in (None, split))
        missing += [f"{name} is missing" for name in wanted if name not in present]
    if extra is not None:
        added = list_frames(source, extra)
        if clash := {frame.scene for frame in added} & {frame.scene for frame in everything}:
            raise FlowIIDError(f"{extra} repeats scenes of {data}: {some(sorted(clash))}. Rename them.")
        frames, everything = frames + added, everything + added
    missing += dict.fromkeys(frame.problem.rstrip(".") for frame in frames if frame.problem)
    if missing and not subset:
        raise FlowIIDError(
            f"{data} is incomplete for {protocol.name}: {some(missing, 30)}. Complete it, or pass --subset."
        )
    frames = [frame for frame in frames if not frame.problem]
    if not frames:
        raise FlowIIDError(f"{data} holds no sample that {protocol.name} scores (split: {protocol.samples.split}).")
    return everything, frames, missing


def _find_unusable(protocol: Protocol, source: str, frames: list[Frame]) -> dict[str, str]:
    def reason(frame: Frame) -> str | None:
        try:
            prepare(read_frame(source, frame), protocol.prepare)
        except Unusable as error:
            return str(error)
        return None

    with ThreadPoolExecutor(core_count()) as pool:
        return {frame.key: why for frame, why in zip(frames, pool.map(reason, frames), strict=True) if why}


def _choose(selection: Selection, everything: list[Frame]) -> tuple[list[Frame], list[str]]:
    frames = [frame for frame in everything if selection.split in (None, frame.split)]
    keys = selection.keys
    if selection.scenes is not None:
        frames = [frame for frame in frames if frame.scene in selection.scenes]
        if selection.views is not None:
            keys = [scene + view for scene in selection.scenes for view in selection.views]
    present = {frame.scene for frame in frames}
    absent = [scene for scene in (selection.scenes or []) + selection.required_scenes if scene not in present]
    if keys is not None:
        wanted = set(keys)
        frames = [frame for frame in frames if frame.key in wanted]
        if selection.scenes is None or not absent:
            absent += sorted(wanted - {frame.key for frame in frames})
    missing = [f"{name} is missing" for name in absent]
    if selection.dataset_size not in (None, len(everything)):
        missing.append(f"it has {len(everything)} samples and not {selection.dataset_size}")
    return frames, missing


def first_views(frames: list[Frame]) -> dict[str, Frame]:
    """Return each scene's first frame, in the order of the scenes' names."""
    return dict(sorted({frame.scene: frame for frame in reversed(frames)}.items()))


def find_duplicates(source: str, frames: list[Frame], likeness: float) -> dict[str, str]:
    """Map each scene whose grey albedo, at 64×64, correlates with that of an earlier one to that scene."""

    def signature(frame: Frame) -> np.ndarray:
        sample = read_frame(source, frame)
        thumbnail = resize_area(
            channel_mean(sample.image if sample.albedo is None else sample.albedo), (64, 64)
        ).ravel()
        centred = thumbnail - thumbnail.mean()
        return centred / max(float(np.linalg.norm(centred)), 1e-12)

    views = first_views(frames)
    kept: dict[str, np.ndarray] = {}
    duplicates = {}
    with ThreadPoolExecutor(core_count()) as pool:
        for scene, vector in zip(views, pool.map(signature, views.values()), strict=True):
            if twin := next((other for other, theirs in kept.items() if vector @ theirs >= likeness), None):
                duplicates[scene] = twin
            else:
                kept[scene] = vector
    return duplicates
