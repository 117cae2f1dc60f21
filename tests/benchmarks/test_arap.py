"""The artists' rooms, laid out and scaled as ARAP's files are. They stand in for it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import flowiid
from flowiid.benchmarks.protocol import load_protocol
from flowiid.benchmarks.selection import find_duplicates, select
from flowiid.data.sources import SOURCES, list_frames, read_frame
from flowiid.imaging.io import write_codes, write_image
from flowiid.imaging.resize import resize_area

NAMES = {"bathroom": "violin", "dining": "cream", "kitchen": "kitchen", "staircase": "whiteroom"}


@pytest.fixture(scope="module")
def rooms(shared):
    return [read_frame(SOURCES["folder"], frame) for frame in list_frames(SOURCES["folder"], shared / "data/rooms")]


def lay_out(samples, folder, scales=(1, 1, 1), suffix="exr"):
    for sample in samples:
        name = NAMES[sample.scene]
        image, albedo = (resize_area(layer, (96, 128)) for layer in (sample.image, sample.truth["albedo"]))
        layers = {"": image, "_albedo": albedo, "_shading": image / np.maximum(albedo, 0.01)}
        for (role, layer), scale in zip(layers.items(), scales, strict=True):
            if suffix == "png":
                write_codes(
                    Path(f"{folder}/{name}{role}.png"), np.uint8(255 * (layer / np.percentile(layer, 99)).clip(0, 1))
                )
            elif role != "_shading" or name == "cream":
                write_image(Path(f"{folder}/{name}{role}.{suffix}"), layer * np.float32(scale))
        write_image(Path(f"{folder}/{name}_alpha.png"), resize_area(np.float32(sample.mask[..., None]), (96, 128)))


def seen_and_scored(protocol, data):
    seen = []
    result = flowiid.bench(
        protocol, data, lambda image, mask: (seen.append(image) or image**0.6, image**0.4), subset=True
    )
    return np.array(seen), result.scores


@pytest.mark.parametrize("protocol", ["arap-careaga", "arap-flowiid", "arap-luo"])
def test_no_files_scale_changes_what_a_method_sees_or_any_figure(rooms, protocol):
    lay_out(rooms[:8:4], "plain")
    images, scores = seen_and_scored(protocol, "plain")
    assert images.mean() > 0.05
    for scales in ((1e-7, 1e3, 2e-4), (1e3, 1e-7, 250)):
        lay_out(rooms[:8:4], "scaled", scales)
        scaled_images, scaled_scores = seen_and_scored(protocol, "scaled")
        np.testing.assert_allclose(scaled_images, images, rtol=1e-4, atol=1e-6)
        pd.testing.assert_frame_equal(scaled_scores, scores, rtol=1e-5)


def test_luo_takes_the_8_bit_files_and_the_others_the_hdr_ones(rooms):
    def fingerprints(folder):
        protocols = map(load_protocol, ("arap-luo", "arap-flowiid"))
        return [select(p, Path(folder), SOURCES[p.source], subset=True).fingerprint for p in protocols]

    for folder, suffixes in {"8-bit": ["png"], "hdr": ["hdr"], "both": ["png", "hdr"]}.items():
        for suffix in suffixes:
            lay_out(rooms[4:5], folder, (2e-4, 5e-3, 1), suffix)
    assert fingerprints("both") == [fingerprints("8-bit")[0], fingerprints("hdr")[1]]


def test_the_duplicate_threshold_tells_a_copy_from_another_view(rooms):
    for index, sample in enumerate(rooms):
        for role, layer in {"": sample.image, "_albedo": sample.truth["albedo"]}.items():
            write_image(Path(f"raw/view{index:02d}{role}.npy"), layer)
    for role, layer in {"": rooms[3].image, "_albedo": rooms[3].truth["albedo"]}.items():
        write_image(Path(f"raw/zcopy{role}.jpg"), resize_area(layer, (240, 320)), "gamma2.2")
    arap, threshold = SOURCES["arap"], load_protocol("arap-careaga").samples.duplicates
    assert find_duplicates(arap, list_frames(arap, Path("raw")), threshold) == {"zcopy": "view03"}
