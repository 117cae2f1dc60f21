"""Colour spaces and scales, for every kind of method."""

from pathlib import Path

import numpy as np
import onnx
import pytest
import tifffile
from helpers import figure, leaderboard
from helpers import flowiid as command

import flowiid
from flowiid import FlowIIDError
from flowiid.benchmarks.levelling import levelled
from flowiid.imaging.io import write_codes, write_image

ALBEDO = np.random.default_rng(0).uniform(0.1, 0.9, (4, 4, 3)).repeat(8, 0).repeat(8, 1).astype(np.float32)
ENCODED = {"srgb": 1.055 * ALBEDO ** (1 / 2.4) - 0.055, "gamma2.2": ALBEDO ** (1 / 2.2)}


@pytest.fixture(autouse=True)
def _data(_in_scratch_folder):
    """The shading is 1, so a method that returns its input is perfect."""
    for name in ("a", "a_albedo"):
        write_image(Path(f"raw/test/{name}.npy"), ALBEDO)
    Path("plain.yaml").write_text("name: plain\nmetrics: {mse: {definition: plain_mse}}")
    Path("mine").mkdir()


def error(method, component="albedo", **options):
    return figure(flowiid.bench("plain.yaml", "raw", {"m": method}, **options), "m", component, "mse")


def identity_graph(*outputs):
    helper, shape = onnx.helper, [1, 3, "height", "width"]
    image, *given = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name in ("x", *outputs))
    graph = helper.make_graph([helper.make_node("Identity", ["x"], [name]) for name in outputs], "g", [image], given)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), "identity.onnx")
    return "identity.onnx"


@pytest.mark.parametrize("space", ENCODED)
@pytest.mark.parametrize("suffix", ["npy", "exr", "tif", "npy beside png"])
def test_floats_are_in_the_space_that_is_stated(space, suffix):
    if suffix == "tif":
        tifffile.imwrite("mine/a_albedo.tif", ENCODED[space], photometric="rgb")
    else:
        write_image(Path(f"mine/a_albedo.{suffix[:3]}"), ENCODED[space])
    if "png" in suffix:  # as Marigold saves
        write_codes(Path("mine/vis/a_albedo.png"), np.round(255 * ENCODED[space]).astype(np.uint8))
    assert error("mine", color_space={"m": space}) < 1e-12
    assert error("mine") == pytest.approx(np.mean((ENCODED[space] - ALBEDO) ** 2), rel=1e-4)


@pytest.mark.parametrize("space", ENCODED)
@pytest.mark.parametrize("kind", ["callable", "onnx"])
def test_input_and_output_spaces_are_apart(space, kind):
    method = identity_graph("reflectance") if kind == "onnx" else lambda image, mask: (image, None)
    assert error(method, color_space=space) < 1e-12
    expected = np.mean((ENCODED[space] - ALBEDO) ** 2)
    assert error(method, color_space={"m": f"{space}:linear"}) == pytest.approx(expected, rel=1e-4)


def test_a_method_file_gives_each_component_its_space():
    graph = identity_graph("pred_albedo", "outShading")
    Path("m.yaml").write_text(f"method: {graph}\ninput_space: sRGB\noutput_space: {{albedo: srgb, shading: linear}}")
    assert error("m.yaml") < 1e-12
    assert error("m.yaml", "shading") == pytest.approx(np.mean((ENCODED["srgb"] - 1) ** 2), rel=1e-4)


def test_a_space_for_all_leaves_a_method_its_own():
    method = flowiid.declare(input_space="srgb", output_space="linear")(lambda image, mask: (image, None))
    assert error(method, color_space="gamma2.2") == error(method) > 0.01


def test_floats_from_srgb_inputs_must_say_what_they_are():
    command("inputs", "plain.yaml", "--data", "raw", "--out", "inputs", "--format", "png", "--srgb")
    Path("mine/inputs.json").write_bytes(Path("inputs/inputs.json").read_bytes())
    write_image(Path("mine/a_albedo.npy"), ENCODED["srgb"])
    with pytest.raises(FlowIIDError, match="was made from srgb inputs, and its colour space is unknown"):
        error("mine")
    assert error("mine", color_space="srgb") < 1e-12


def test_encoded_floats_of_another_range_or_beside_codes_are_questioned():
    for values, message in ((2 * ENCODED["srgb"] ** 3 - 1, r"\[signed\]"), (255 * ENCODED["srgb"], r"\[0, 255\]")):
        write_image(Path("mine/a_albedo.npy"), values)
        with pytest.raises(FlowIIDError, match=message):
            error("mine", color_space="srgb")
    write_image(Path("mine/a_shading.png"), ALBEDO)
    with pytest.raises(FlowIIDError, match=r"a_albedo\.npy too, or is it linear"):
        error("mine", color_space="srgb")


def test_a_graphs_weights_may_lie_beside_it_and_count():
    for factor in (1, 2):
        Path("mine/net.data").unlink(missing_ok=True)
        model = onnx.load(identity_graph("albedo"))
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.full((1, 3, 1, 1), factor, np.float32), "w"))
        model.graph.node[0].CopyFrom(onnx.helper.make_node("Mul", ["x", "w"], ["albedo"]))
        onnx.save(model, "mine/net.onnx", save_as_external_data=True, location="net.data", size_threshold=0)
        assert error("mine/net.onnx", out="out") == pytest.approx((factor - 1) * np.mean(ALBEDO**2), abs=1e-6)


def test_the_floats_of_a_released_decompose_folder_stay_linear():
    Path("mine/method.yaml").write_text('{"color_space": "srgb", "rescaled": true, "version": "0123456789abcdef"}')
    write_image(Path("mine/a_albedo.exr"), ALBEDO)
    assert error("mine") == 0


def test_levelling_removes_any_factor_and_keeps_the_product():
    shading = np.random.default_rng(1).uniform(0.1, 3, (32, 32, 1)).astype(np.float32)
    image, mask = ALBEDO * shading, np.ones((32, 32), bool)
    for factor in (1e-3, 1, 40):
        layers = levelled({"albedo": ALBEDO * factor, "shading": shading / factor}, image, mask)
        assert np.percentile(layers["shading"], 90) == pytest.approx(0.8, rel=1e-5)
        np.testing.assert_allclose(layers["albedo"] * layers["shading"], image, rtol=1e-5)


def test_a_free_scale_is_levelled_where_scale_counts_and_the_row_says_so(mit):
    methods = ["constant-shading", "constant-albedo", "retinex-color", "flowiid-lite"]
    shown = "scenes: [cup2, deer, frog2, paper2, pear, potato, raccoon, sun, teabag1, turtle]"
    text = (Path(__file__).parents[2] / "benchmarks/protocols/mit-flowiid.yaml").read_text()
    assert shown in text
    Path("three.yaml").write_text(text.replace(shown, "scenes: [cup2, raccoon, teabag1]"))
    table = leaderboard(flowiid.bench("three.yaml", mit, methods), "mit-flowiid")
    assert table["Rank"]["retinex-color"] < min(table["Rank"][methods[:2]])
    assert table["Marks"][methods].tolist() == ["levelled", "levelled", "levelled", ""]
