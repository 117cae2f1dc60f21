"""Intrinsic Images in the Wild: photographs with people's judgements, and no dense truth."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import ConfigDict, Field

from flowiid.common.errors import FlowIIDError
from flowiid.common.listing import File, list_files
from flowiid.common.resources import TEMPLATE
from flowiid.common.settings import Settings, read_json
from flowiid.data.fetch import from_archive
from flowiid.data.naming import add_file, missing
from flowiid.data.sample import Frame, Judgements, Sample, Split
from flowiid.data.sources import Source, built_in
from flowiid.imaging.io import read_rgb

_TEST_IDS = TEMPLATE / "benchmarks" / "lists" / "iiw-test.txt"
_LABELS = {"E": 0, "1": 1, "2": 2}


class _Record(Settings):
    model_config = ConfigDict(extra="ignore")


class _Point(_Record):
    id: int
    x: float = Field(ge=0, le=1)
    y: float = Field(ge=0, le=1)
    opaque: bool | None


class _Comparison(_Record):
    point1: int
    point2: int
    darker: str | None
    darker_score: float | None


class _Annotation(_Record):
    intrinsic_points: list[_Point]
    intrinsic_comparisons: list[_Comparison]


def official(_root: Path) -> dict[str, Split]:
    """Only the test photographs are listed. Counting the files that are there would pick others once one is missing."""
    return dict.fromkeys(_TEST_IDS.read_text().partition("\n")[2].split(), "test")


def list_frames(root: Path) -> list[Frame]:
    photos: dict[str, dict[str, File]] = defaultdict(dict)
    for file in list_files(root):
        if file.stem.isdecimal() and (role := {".png": "image", ".json": "judgements"}.get(file.suffix)):
            add_file(photos[file.stem], role, file)
    splits = official(root)
    return [
        Frame(
            id, id, splits.get(id, "train"), files, missing(files, {"image": f"{id}.png", "judgements": f"{id}.json"})
        )
        for id, files in photos.items()
    ]


def read_judgements(file: File) -> Judgements:
    annotation = _Annotation.parse(read_json(file), file)
    points = {point.id: point for point in annotation.intrinsic_points}
    places, labels, weights = [], [], []
    for comparison in annotation.intrinsic_comparisons:
        if unknown := {comparison.point1, comparison.point2} - points.keys():
            raise FlowIIDError(f"{file} compares the point {min(unknown)}, which it does not list.")
        pair = points[comparison.point1], points[comparison.point2]
        label, weight = (comparison.darker or "").strip().upper(), comparison.darker_score or 0
        if label in _LABELS and weight > 0 and all(point.opaque for point in pair):
            places.append([(point.x, point.y) for point in pair])
            labels.append(_LABELS[label])
            weights.append(weight)
    return Judgements(np.array(places, float).reshape(-1, 2, 2), np.array(labels, np.int64), np.array(weights, float))


def read(frame: Frame) -> Sample:
    sample = frame.sample(read_rgb(frame.files["image"], "srgb"))
    judgements = read_judgements(frame.files["judgements"])
    omitted = None if len(judgements.weights) else f"The photograph {frame.key}: it has no usable judgement."
    return replace(sample, judgements=judgements, omitted=omitted, hdr=False)


IIW = built_in(
    Source(
        "iiw",
        list_frames,
        read,
        credit="Intrinsic Images in the Wild: Bell, Bala and Snavely, 2014.",
        license="other",
        title="IIW",
        obtained="`flowiid data fetch iiw`",
        met_real_files="Three photographs, with made-up judgements",
        official=official,
        aliases=("Intrinsic Images in the Wild",),
        fetch=from_archive("iiw", "http://labelmaterial.s3.amazonaws.com/release/iiw-dataset-release-0.zip"),
    )
)
