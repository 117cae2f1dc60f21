"""Chooses a protocol's samples from a copy of a dataset, and fingerprints their files."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from flowiid.benchmarks.metrics import get_metric
from flowiid.benchmarks.protocol import Protocol, Selection
from flowiid.benchmarks.reading import SampleReader, map_samples
from flowiid.common.code import code_hashes
from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import digest, recall, remember
from flowiid.common.hashes import content_hashes
from flowiid.common.listing import File
from flowiid.data.contents import picture_marks
from flowiid.data.recipe import Unusable
from flowiid.data.sample import COMPONENTS, Frame, Sample
from flowiid.data.sources import Source, list_frames, read_frame
from flowiid.imaging.color import ColorSpace, Image, channel_mean
from flowiid.imaging.resize import resize_area

_THUMBNAIL = 64, 64
_TRUTH = {*COMPONENTS, "judgements", "colors", "regions"}  # roles of a frame's files


@dataclass(frozen=True)
class TestSet:
    protocol: Protocol
    source: Source
    root: Path
    read: SampleReader
    frames: list[Frame]
    listed: list[Frame]  # the whole dataset
    missing: list[str]  # not empty only if the user asked for a subset
    duplicates: dict[str, str]  # removed scene → the one that was kept
    unusable: list[str]  # why each frame that the recipe rejects was left out

    @cached_property
    def file_digests(self) -> dict[str, str]:
        """A hash of each sample's files. Contents count and names do not, so any layout of one dataset agrees."""
        return _digest_frames(self.frames, self._hashes)

    @cached_property
    def _hashes(self) -> dict[File, str]:
        return _hashes_of(self.frames)

    @cached_property
    def views(self) -> list[Frame]:
        """Every frame of the test scenes, also those that the protocol does not score."""
        scenes = self.scenes
        return [frame for frame in self.listed if frame.scene in scenes]

    @cached_property
    def lights(self) -> dict[str, list[Frame]]:
        """Every light of each view, for methods that ask for them."""
        return _by_view(self.views)

    @cached_property
    def light_digests(self) -> dict[str, str]:
        lit = [frame for frames in self.lights.values() for frame in frames]
        return _digest_frames(lit, _hashes_of(lit))

    @cached_property
    def picture_marks(self) -> dict[str, list[str]]:
        """Those of each sample. They are remembered, so that a run that reuses all its scores reads no image."""
        key = digest(self.file_digests, code_hashes(picture_marks, *self.source.reading_code))
        if (marks := recall("marks", key)) is None:
            unread = [frame for frame in self.frames if frame.key not in self.read.picture_marks]
            list(map_samples(self.read, lambda _: None, unread))
            remember("marks", key, marks := self.read.picture_marks)
        return marks

    @property
    def scenes(self) -> set[str]:
        return {frame.scene for frame in self.frames}

    @property
    def preparation(self) -> dict[str, object]:
        return self.protocol.prepare.model_dump(mode="json", exclude_defaults=True)

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.protocol.fingerprint(), self.source.name, self.file_digests)

    def input_digests(self) -> dict[str, str]:
        """A hash of all that decides each input. The truth does only where it is a part of the image or the mask."""
        prepare, preparation = self.protocol.prepare, self.preparation
        if prepare.shading == "recipe" or prepare.min_value:
            return {key: digest(preparation, files) for key, files in self.file_digests.items()}
        hashes = self._hashes
        shown = {f.key: {r: hashes[file] for r, file in f.files.items() if r not in _TRUTH} for f in self.frames}
        return {frame.key: digest(preparation, shown[frame.key], frame.color_space) for frame in self.frames}

    def display_space(self, space: ColorSpace) -> ColorSpace:
        """Where the input is a protocol's own 8-bit codes, those stand for sRGB."""
        return "gamma2.2" if space == "srgb" and self.protocol.prepare.input_codes else space


def _by_view(frames: list[Frame]) -> dict[str, list[Frame]]:
    lights = defaultdict(list)
    for frame in frames:
        if frame.view:
            lights[frame.view].append(frame)
    return dict(lights)


def scoring_code(protocol: Protocol, source: Source) -> dict[str, str]:
    """Return hashes of the code that lies between a dataset's files and a protocol's figures."""
    metrics = [get_metric(measure.definition).function for measure in protocol.metrics.values()]
    return code_hashes(select, "flowiid.benchmarks.trial:Trial", *source.reading_code, *metrics)


def _hashes_of(frames: list[Frame]) -> dict[File, str]:
    return content_hashes(file for frame in frames for file in frame.files.values())


def _digest_frames(frames: list[Frame], hashes: dict[File, str]) -> dict[str, str]:
    return {
        f.key: digest({role: hashes[file] for role, file in f.files.items()}, f.scene, f.color_space) for f in frames
    }


def list_samples(
    protocol: Protocol, data: Path, source: Source, extra: Path | None = None, subset: bool = False
) -> TestSet:
    """Return the test set as far as the files' names show it. This reads no image."""
    if (data / "dataset.json").is_file() and (data / "manifest.parquet").is_file():
        source = _shards_source(protocol, data)
    everything = list_frames(source, data)
    frames, missing = _choose(protocol.samples, everything)
    size = protocol.samples.dataset_size
    if size not in (None, len(everything)) and not source.official:
        missing.append(f"it has {len(everything)} samples and not {size}")
    if source.official and not (protocol.samples.scenes or protocol.samples.listed_keys()):
        present = {name for frame in everything for name in (frame.key, frame.scene)}
        wanted = (name for name, split in source.official(data).items() if protocol.samples.split in (None, split))
        missing += [f"{name} is missing" for name in wanted if name not in present]
    if extra is not None:
        added = list_frames(source, extra)
        if clash := {frame.scene for frame in added} & {frame.scene for frame in everything}:
            raise FlowIIDError(f"{extra} repeats scenes of {data}: {some(sorted(clash))}. Rename them.")
        frames, everything = frames + added, everything + added
    if protocol.samples.several_lights:
        frames = _relit(frames, data)
    missing += dict.fromkeys(frame.problem.rstrip(".") for frame in frames if frame.problem)
    if missing and not subset:
        raise FlowIIDError(
            f"{data} is incomplete for {protocol.name}: {some(missing, 30)}. Complete it, or pass --subset."
        )
    frames = [frame for frame in frames if not frame.problem]
    if not frames:
        none = f"{data} holds no sample that {protocol.name} scores (split: {protocol.samples.split})."
        raise FlowIIDError(" ".join(filter(None, [none, source.remark and source.remark(data, everything)])))
    return TestSet(protocol, source, data, SampleReader(source, protocol.prepare), frames, everything, missing, {}, [])


def _relit(frames: list[Frame], data: Path) -> list[Frame]:
    """A view's own image, such as MIT's `diffuse`, is one of its lights too."""
    counts = Counter(frame.view or frame.key for frame in frames)
    if not (relit := [frame for frame in frames if counts[frame.view or frame.key] > 1]):
        raise FlowIIDError(
            f"{data} holds no test view under several lights. Name its source, or put your own in a folder called "
            "test, as a_light1.exr and a_light2.exr."
        )
    return [replace(frame, problem=None) if frame.lacks_only_truth else frame for frame in relit]


def _shards_source(protocol: Protocol, data: Path) -> Source:
    from flowiid.data.shards_source import shards_source

    if protocol.source not in (None, "folder"):
        raise FlowIIDError(
            f"{data} holds shards, and {protocol.name} is defined on the raw files of {protocol.source}."
        )
    return shards_source(data)


def select(protocol: Protocol, data: Path, source: Source, extra: Path | None = None, subset: bool = False) -> TestSet:
    """Return the test set, less the frames and scenes that the protocol leaves out for what they show."""
    listed = list_samples(protocol, data, source, extra, subset)
    unusable = _find_unusable(listed) if protocol.samples.skip_unusable else {}
    frames = [frame for frame in listed.frames if frame.key not in unusable]
    if not frames:
        raise FlowIIDError(f"{data} holds no usable sample: {some(unusable.values(), 2)}")
    likeness = protocol.samples.duplicates
    duplicates = find_duplicates(listed.source, frames, likeness) if likeness else {}
    frames = [frame for frame in frames if frame.scene not in duplicates]
    return replace(listed, frames=frames, duplicates=duplicates, unusable=list(unusable.values()))


def _find_unusable(test_set: TestSet) -> dict[str, str]:
    """They are remembered, so that a run that reuses all its scores reads no image."""
    key = digest(
        test_set.preparation, test_set.file_digests, code_hashes(_find_unusable, *test_set.source.reading_code)
    )
    if (known := recall("unusable", key)) is not None:
        return known
    reasons = {}

    def read(frame: Frame) -> Sample:
        try:
            return test_set.read(frame)
        except Unusable as error:
            reasons[frame.key] = str(error)
            return frame.sample(np.zeros((1, 1, 3), np.float32))

    test_set.read.spool()
    keys = list(map_samples(read, lambda sample: sample.key, test_set.frames))
    remember("unusable", key, unusable := {key: reasons[key] for key in keys if key in reasons})
    return unusable


def _choose(selection: Selection, everything: list[Frame]) -> tuple[list[Frame], list[str]]:
    frames = [frame for frame in everything if selection.split in (None, frame.split)]
    keys = selection.listed_keys()
    if selection.scenes is not None:
        frames = [frame for frame in frames if frame.scene in selection.scenes]

    present = {frame.scene for frame in frames}
    absent = [scene for scene in (selection.scenes or []) + selection.required_scenes if scene not in present]
    if keys is not None:
        wanted = set(keys)
        frames = [frame for frame in frames if frame.key in wanted]
        if selection.scenes is None or not absent:
            absent += sorted(wanted - {frame.key for frame in frames})
    return frames, [f"{name} is missing" for name in absent]


def first_views(frames: list[Frame]) -> dict[str, Frame]:
    """Return each scene's first frame, in the order of the scenes' names."""
    return dict(sorted({frame.scene: frame for frame in reversed(frames)}.items()))


def find_duplicates(source: Source, frames: list[Frame], likeness: float) -> dict[str, str]:
    """Map each scene whose grey albedo, as a thumbnail, correlates with that of an earlier one to that scene."""

    def signature(sample: Sample) -> Image:
        thumbnail = resize_area(channel_mean(sample.truth.get("albedo", sample.image)), _THUMBNAIL).ravel()
        centred = thumbnail - thumbnail.mean()
        return centred / max(float(np.linalg.norm(centred)), 1e-12)

    views = first_views(frames)
    kept: dict[str, Image] = {}
    duplicates = {}
    signatures = map_samples(partial(read_frame, source), signature, list(views.values()))
    for scene, vector in zip(views, signatures, strict=True):
        if twin := next((other for other, theirs in kept.items() if vector @ theirs >= likeness), None):
            duplicates[scene] = twin
        else:
            kept[scene] = vector
    return duplicates
