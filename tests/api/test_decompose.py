from pathlib import Path

import cv2
import layouts
import numpy as np
import pytest
import tifffile
from helpers import flowiid as command
from PIL import Image

import flowiid
from flowiid import FlowIIDError
from flowiid.common.listing import File
from flowiid.imaging.color import encode_srgb, srgb_to_linear
from flowiid.imaging.io import read_image, write_image
from flowiid.imaging.resize import resize_area
from flowiid.imaging.upsample import upsample_shading
from flowiid.models.decomposer import Decomposer


@pytest.fixture
def photo():
    image = layouts.scene(0)[0]
    return encode_srgb(image / image.max())


def test_one_picture_saved_in_many_ways_reads_alike(photo):
    picture, turned = Image.fromarray(photo), Image.Exif()
    turned[0x0112] = 6
    picture.save("plain.png")
    picture.save("plain.TIF")
    picture.convert("RGBA").save("alpha.png")
    picture.convert("RGBA").save("alpha.tiff")
    for suffix in ("png", "tif"):
        picture.rotate(90, expand=True).save(f"turned.{suffix}", exif=turned)
    cv2.imwrite("deep.png", photo[..., ::-1].astype(np.uint16) * 257)
    tifffile.imwrite("deep.tif", photo.astype(np.uint16) * 257)
    linear = srgb_to_linear(photo / 255).astype(np.float32)
    tifffile.imwrite("float.tif", linear, photometric="rgb")
    write_image(Path("float.exr"), linear)
    for path in Path().iterdir():
        np.testing.assert_allclose(read_image(File.at(path), "srgb"), linear, atol=1e-6, err_msg=path.name)
    picture.rotate(90, expand=True).save("turned.jpg", exif=turned, quality=100, subsampling=0)
    picture.quantize().save("palette.png")
    write_image(Path("float.hdr"), linear)
    colors = np.asarray(Image.open("palette.png").convert("RGB"))
    np.testing.assert_allclose(read_image(File.at("palette.png"), "linear"), colors / 255, atol=1e-6)
    for name in ("turned.jpg", "float.hdr"):
        assert np.abs(read_image(File.at(name), "srgb") - linear).mean() < 0.005


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 2000, 3), (37, 53), (700, 900, 4)])
def test_any_size_multiplies_back_exactly(shape):
    image = np.random.default_rng(0).random(shape, np.float32)
    albedo, shading = flowiid.decompose(image)
    assert (albedo.shape, shading.shape) == ((*shape[:2], 3), (*shape[:2], 1))
    np.testing.assert_allclose(
        albedo * shading, np.broadcast_to(np.atleast_3d(image)[..., :3], albedo.shape), rtol=1e-6
    )
    np.testing.assert_array_equal(flowiid.decompose(image).shading, shading)


@pytest.mark.parametrize("shape", [(32, 64, 3), (30, 50, 3)])
def test_with_flips_a_mirrored_image_gives_the_mirrored_shading(shape):
    decomposer = Decomposer.load("flowiid-lite", flips=True)
    image = 0.5 * np.random.default_rng(0).random(shape, np.float32)
    shading, mirrored = decomposer(image).shading, decomposer(image[:, ::-1]).shading[:, ::-1]
    np.testing.assert_allclose(shading / shading.mean(), mirrored / mirrored.mean(), rtol=1e-3)


def test_exposure_goes_to_the_shading_and_black_stays_finite():
    image = layouts.scene(0)[0]
    for first, second in ((1e3, 1e6), (1e-3, 1e-6)):
        np.testing.assert_allclose(
            flowiid.decompose(image * first).albedo, flowiid.decompose(image * second).albedo, atol=2e-3
        )
    assert np.isfinite(flowiid.decompose(0 * image).albedo).all()


@pytest.mark.parametrize("edge_is_shadow", [True, False])
def test_enlarged_shading_leaves_no_halo(edge_is_shadow):
    y, x = np.mgrid[:800, :800]
    grey = np.where(x + 0.3 * y < 503, 0.6, 0.15).astype(np.float32)[..., None]
    truth = grey / 0.7 if edge_is_shadow else np.full_like(grey, 0.7)
    enlarged = upsample_shading(resize_area(truth, (80, 80)), resize_area(grey, (80, 80)), grey)
    np.testing.assert_allclose(enlarged, truth, rtol=0.02)


def test_equal_stems_are_kept_apart_and_a_bad_file_stops_nothing(photo):
    for name in ("in/a.png", "in/A.jpg", "other/a.png", "in/sub/é 1.5.png"):
        Path(name).parent.mkdir(exist_ok=True)
        Image.fromarray(photo).save(name)
    Path("in/._a.png").write_bytes(b"litter")
    Path("in/0-cut.jpg").write_bytes(Path("in/A.jpg").read_bytes()[:-300])
    with pytest.raises(FlowIIDError, match=r"(?s)0-cut\.jpg is damaged.*4 of 5"):
        command("decompose", "in", "other/a.png", "--out", "out", "--format", "exr")
    names = {path.relative_to("out").as_posix() for path in Path("out").rglob("*_albedo.exr")}
    assert names == {f"{stem}_albedo.exr" for stem in ("A-jpg", "a-png", "a-png-2", "sub/é 1.5")}
    albedo, shading = (read_image(File.at(f"out/a-png_{part}.exr"), None) for part in ("albedo", "shading"))
    np.testing.assert_allclose(albedo * shading, srgb_to_linear(photo / 255), atol=1e-6)


def test_a_black_surround_is_taken_for_no_object():
    image = np.pad(layouts.scene(0)[0] + 0.01, ((9, 9), (9, 9), (0, 0)))
    np.testing.assert_array_equal(
        flowiid.decompose(image).shading, Decomposer.load("flowiid-lite")(image, image.any(axis=2)).shading
    )
