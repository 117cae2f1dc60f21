"""Predictions that are not what they would be taken for."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import figure
from scipy.ndimage import gaussian_filter

import flowiid
from flowiid import FlowIIDError
from flowiid.benchmarks.diagnosis import examine, verdict
from flowiid.benchmarks.methods import METHODS, Query
from flowiid.benchmarks.methods.spec import resolve
from flowiid.benchmarks.protocol import load_protocol
from flowiid.benchmarks.selection import select
from flowiid.common.listing import File
from flowiid.data.sample import Frame
from flowiid.data.sources import SOURCES
from flowiid.imaging.io import read_rgb, write_image
from flowiid.imaging.resize import resize_area, resize_bilinear, scaled, size_of


def padded(layer, multiple):
    return np.pad(layer, ((0, -len(layer) % multiple), (0, -layer.shape[1] % multiple), (0, 0)), "reflect")


def each(change):
    return lambda albedo, shading: (change(albedo), change(shading))


FORMS = [
    ("padded", each(lambda layer: padded(layer, 8))),
    ("padded", each(lambda layer: padded(layer, 32))),
    ("padded-around", each(lambda layer: np.pad(layer, ((12, 12), (12, 12), (0, 0))))),
    ("cropped", each(lambda layer: layer[: len(layer) // 16 * 16, : layer.shape[1] // 16 * 16])),
    ("transposed", each(lambda layer: layer.transpose(1, 0, 2))),
    ("upside-down", each(np.flipud)),
    ("turned-left", each(np.rot90)),
    ("bgr", each(lambda layer: layer[..., ::-1])),
    ("signed", each(lambda layer: 2 * layer - 1)),
    ("log", each(lambda layer: np.log(layer + 1e-9))),
    ("padded-before", each(lambda layer: np.pad(layer, ((12, 0), (12, 0), (0, 0))))),
    ("log-albedo", lambda albedo, shading: (np.log(albedo + 1e-9), shading)),
    ("log-shading", lambda albedo, shading: (albedo, np.log(shading))),
    ("inverse-shading", lambda albedo, shading: (albedo, 1 / (1 + shading))),
    ("reciprocal-shading", lambda albedo, shading: (albedo, 1 / shading)),
    ("swapped", lambda albedo, shading: (shading, albedo)),
]


@pytest.fixture(scope="module")
def lite(mit, tmp_path_factory):
    """A protocol of four training objects, and flowiid-lite's result under it."""
    folder = tmp_path_factory.mktemp("lite")
    (protocol := folder / "four.yaml").write_text(
        "name: four\nsource: mit\nsamples: {split: train, scenes: [box, frog1, panther, teabag2], views: ['']}\n"
        "metrics: {lmse: {definition: barron_lmse}}"
    )
    return protocol, flowiid.bench(protocol, mit, "flowiid-lite", folder / "out")


def save(result, change):
    for key in set(result.scores["sample"]):
        for name, layer in zip(("albedo", "shading"), change(**result.prediction("flowiid-lite", key)), strict=True):
            write_image(Path(f"mine/{key}_{name}.npy"), layer)


@pytest.mark.parametrize(("form", "change"), FORMS, ids=[form for form, _ in FORMS])
def test_a_form_is_refused_by_name_and_read_rightly_once_declared(mit, lite, form, change):
    protocol, plain = lite
    save(plain, change)
    with pytest.raises(FlowIIDError, match=rf"declare `form: \[{form}\]`"):
        flowiid.bench(protocol, mit, "mine")
    Path("mine/method.yaml").write_text(f"form: [{form}]")
    result = flowiid.bench(protocol, mit, "mine")
    for component in ("albedo", "shading"):
        expected = figure(plain, "flowiid-lite", component)
        assert figure(result, "mine", component) == pytest.approx(expected, rel=0.2 if form == "cropped" else 1e-4)


def test_padding_is_found_after_a_resize_too(mit, lite):
    save(lite[1], each(lambda layer: resize_bilinear(padded(layer, 64), size_of(layer))))
    with pytest.raises(FlowIIDError, match="declare `side_multiple: 64`"):
        flowiid.bench(lite[0], mit, "mine")
    Path("mine/method.yaml").write_text("side_multiple: 64")
    result = flowiid.bench(lite[0], mit, "mine")
    assert figure(result, "mine", "shading") == pytest.approx(figure(lite[1], "flowiid-lite", "shading"), rel=0.3)


def test_a_callable_meets_the_same_check_and_can_waive_it(mit, lite):
    def upside_down(image, mask):
        return image[::-1], None

    with pytest.raises(FlowIIDError, match="looks upside down"):
        flowiid.bench(lite[0], mit, upside_down)
    assert figure(flowiid.bench(lite[0], mit, flowiid.declare(form="as-is")(upside_down)), "upside_down") > 0.1


@pytest.mark.parametrize(
    "change",
    [
        each(lambda layer: resize_bilinear(layer, (256, 256))),
        each(lambda layer: resize_area(layer, (40, 40))),
        each(lambda layer: gaussian_filter(layer, (8, 8, 0))),
        each(lambda layer: np.random.default_rng(0).random(layer.shape, np.float32)),
        each(lambda layer: layer + np.random.default_rng(0).normal(0, 0.1, layer.shape)),
        lambda albedo, shading: (albedo * shading, albedo * shading),
        lambda albedo, shading: (albedo.mean(axis=2, keepdims=True), np.sqrt(shading)),
    ],
    ids=["256", "tiny", "blurred", "random", "noisy", "image twice", "grey"],
)
def test_an_honest_resize_and_a_poor_method_are_scored(mit, lite, change):
    save(lite[1], change)
    assert figure(flowiid.bench(lite[0], mit, "mine"), "mine") > 0


def samples_of(name, shared):
    """Yield up to six samples of one of the shared datasets, each with its scene's lights."""
    data = shared / "data"
    protocols = {
        "mit": ("mit-barron-train", "MIT-intrinsic"),
        "mit-lights": ("mit-flowiid", "MIT-intrinsic"),
        "rooms": (data / "rooms/rooms.yaml", "rooms"),
        "rooms-colour": (data / "rooms/rooms-colour.yaml", "rooms"),
        "iiw": ("iiw", "iiw-sample"),
    }
    if name in protocols:
        protocol = load_protocol(protocols[name][0])
        test_set = select(protocol, data / protocols[name][1], SOURCES[protocol.source or "folder"], subset=True)
        for frame in test_set.frames[:: len(test_set.frames) // 4 + 1]:
            yield test_set.read(frame), [test_set.read(f).image for f in test_set.lights.get(frame.scene, [])[:3]]
        return
    pattern, space = {
        "berkeley": ("MIT-Berkeley-Natural/p*/diffuse.png", "linear"),
        "sintel": ("sintel-sample/image*[159].png", "srgb"),
        "maw": ("maw-sample/images_png/**/*.png", "srgb"),
        "photographs": ("photo-anchors/input/*", "srgb"),
    }[name]
    for path in sorted(data.glob(pattern))[:4]:
        image = read_rgb(File.at(path), space)
        image = resize_area(image, scaled(size_of(image), min(1, 320 / max(size_of(image)))))
        yield Frame(str(path), str(path), "test").sample(image), []


@pytest.mark.parametrize(
    "dataset", ["mit", "mit-lights", "rooms", "rooms-colour", "iiw", "berkeley", "sintel", "maw", "photographs"]
)
def test_no_built_in_method_raises_a_false_alarm(shared, dataset):
    samples = list(samples_of(dataset, shared))
    assert samples
    for name in (name for name in METHODS.names() if not name.startswith(("marigold", "careaga"))):
        method = resolve(name)
        predict, usable = method.load(), [pair for pair in samples if pair[1] or not method.declaration.multi_image]
        findings = [(s.key, examine(s, predict(Query(s.key, s.image, s.mask, lights)))) for s, lights in usable]
        assert verdict(findings) is None, name


def test_two_files_for_one_sample_must_show_the_same(mit, lite):
    protocol, plain = lite
    save(plain, lambda albedo, shading: (albedo, shading))
    for path in Path("mine").glob("*_albedo.npy"):
        write_image(Path("mine/previews", path.name).with_suffix(".png"), np.load(path), gain=0.7)
        stretched = cv2.normalize(np.load(path), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
        cv2.imwrite(f"mine/previews/{path.stem}.jpg", stretched[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 75])
    assert figure(flowiid.bench(protocol, mit, "mine"), "mine") == figure(plain, "flowiid-lite")
    Path("mine/gt").mkdir()
    shutil.copyfile(mit / "data/box/reflectance.png", "mine/gt/box_albedo.png")
    with pytest.raises(FlowIIDError, match=r"gt/box_albedo\.png are for one sample, and differ"):
        flowiid.bench(protocol, mit, "mine")


def test_reflectance_beside_shading_is_the_albedo(mit, lite):
    save(lite[1], lambda albedo, shading: (albedo, shading))
    for path in Path("mine").glob("*_albedo.npy"):
        path.rename(str(path).replace("albedo", "reflectance"))
    assert figure(flowiid.bench(lite[0], mit, "mine"), "mine") == figure(lite[1], "flowiid-lite")
