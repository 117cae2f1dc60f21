import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import flowiid as command
from helpers import shell

import flowiid
from flowiid import FlowIIDError
from flowiid.benchmarks.methods.spec import split_spec
from flowiid.common.listing import File
from flowiid.imaging.io import read_image, write_image
from flowiid.imaging.resize import resize_bilinear

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def inputs(renders):
    command("inputs", "holdout", "--data", renders, "--out", "inputs")
    return {path.stem: read_image(File.at(path), None) for path in Path("inputs").glob("*.exr")}


def lmse(result, method, component="albedo"):
    return result.summary.set_index(["method", "component", "metric"])["value"][method, component, "lmse"]


@pytest.mark.parametrize(
    ("pattern", "space", "tolerance"),
    [
        ("{}_albedo.npy", None, 1e-6),
        ("deep/er/{}_albedo.exr", None, 1e-6),
        ("{}_r.npy", None, 1e-6),
        ("albedo/{}_albedo.png", "linear", 1e-3),
        ("{}_Albedo.tif", "linear", 1e-3),
        ("{}_albedo.png", "srgb", 0.02),
    ],
)
def test_every_kind_of_prediction_file_scores_alike(renders, inputs, pattern, space, tolerance):
    for key, image in inputs.items():
        write_image(Path("mine", pattern.format(key)), image, space or "linear")
    result = flowiid.bench("holdout", renders, ["mine", "constant-shading"], color_space=space)
    assert lmse(result, "mine") == pytest.approx(lmse(result, "constant-shading"), rel=tolerance)
    assert set(result.scores.query("method == 'mine'")["component"]) == {"albedo"}


def test_shading_alone_at_another_size(renders, inputs):
    for key, image in inputs.items():
        write_image(Path(f"mine/{key}_shading.npy"), resize_bilinear(image, (512, 768)))
    result = flowiid.bench("holdout", renders, ["mine", "constant-albedo"])
    assert lmse(result, "mine", "shading") == pytest.approx(lmse(result, "constant-albedo", "shading"), rel=0.05)


def test_bad_predictions_are_named_and_the_other_methods_kept(renders, inputs):
    first, second = sorted(inputs)
    for key, image in inputs.items():
        write_image(Path(f"codes/{key}_albedo.png"), image)
        write_image(Path(f"nan/{key}_albedo.npy"), image * (np.nan if key == second else 1))
    write_image(Path(f"few/{first}_albedo.npy"), inputs[first])
    with pytest.raises(FlowIIDError) as caught:
        flowiid.bench(
            "holdout",
            renders,
            {"crash": lambda image, mask: 1 / 0} | {n: n for n in ("codes", "nan", "few", "chromaticity")},
            "out",
        )
    for expected in (
        f"{first}_albedo.png is 8-bit",
        f"of {second} holds NaN",
        f"lacks {second}_albedo",
        "ZeroDivisionError",
    ):
        assert expected in str(caught.value)
    assert set(pd.read_csv("out/summary.csv")["method"]) == {"chromaticity"}


def test_only_what_changed_runs_again(renders, inputs):
    calls = []

    def counting(label, **facts):
        @flowiid.declare(**facts)
        def method(image, mask):
            calls.append(label)
            image *= 0.5
            return image, None

        return method

    methods = {"versioned": counting("versioned", version="1"), "unversioned": counting("unversioned")}
    for key, image in inputs.items():
        write_image(Path(f"mine/{key}_albedo.npy"), image)
    before = flowiid.bench("holdout", renders, methods | {"mine": "mine"}, "out")
    calls.clear()
    write_image(Path(f"mine/{key}_albedo.npy"), np.ones_like(image))
    after = flowiid.bench("holdout", renders, methods | {"mine": "mine", "new": counting("new", version="2")}, "out")
    assert set(calls) == {"unversioned", "new"}
    assert lmse(after, "mine") != lmse(before, "mine") == lmse(before, "versioned")
    assert len(flowiid.bench("holdout", renders, "chromaticity", "out").record.methods) == 5
    assert Path("out/scores.csv").read_text().startswith("protocol,method,sample,scene,component,metric,value\n")
    assert Path("out/summary.csv").read_text().startswith("protocol,method,component,metric,value,low,high,n\n")


def test_an_srgb_callable_is_converted_both_ways(renders):
    seen = []

    @flowiid.declare(color_space="srgb")
    def identity(image, mask):
        seen.append(image.mean())
        return {"albedo": image}

    result = flowiid.bench(
        "holdout", renders, {"a": identity, "b": lambda image, mask: (seen.append(image.mean()) or image, None)}
    )
    assert seen[0] > 1.3 * seen[2]
    assert lmse(result, "a") == pytest.approx(lmse(result, "b"), rel=1e-4)


def test_training_on_test_scenes_forfeits_the_rank(mit):
    trained = flowiid.declare(training_scenes={"mit": ["box", "apple"]}, finetuned=True)(
        lambda image, mask: (image, image)
    )
    flowiid.bench("mit-grosse", mit, {"trained": trained, "fair": "constant-albedo"}, "out")
    flowiid.report("out", "site")
    table = pd.read_csv("site/tables/mit-grosse.csv").set_index("Method")
    assert table["Rank"].fillna(0).to_dict() == {"fair": 1, "trained": 0}
    assert table["Marks"]["trained"] == "fine-tuned, trained on test scenes"


def test_the_docs_example_runs_by_module_and_by_entry_point(renders, monkeypatch):
    Path("my_method.py").write_text(
        re.search(r"```python\n(# my_method.py.*?)```", (DOCS / "methods.md").read_text(), re.S)[1]
    )
    Path("mine-1.dist-info").mkdir()
    Path("mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("mine-1.dist-info/entry_points.txt").write_text("[flowiid.methods]\ninstalled = my_method:blur\n")
    monkeypatch.syspath_prepend(Path.cwd())
    result = flowiid.bench("holdout", renders, ["blur=python:my_method:blur", "installed", "constant-albedo"])
    assert lmse(result, "blur") == lmse(result, "installed") != lmse(result, "constant-albedo")


def test_scoring_a_folder_does_not_import_torch(renders, inputs):
    for key, image in inputs.items():
        write_image(Path(f"mine/{key}_albedo.exr"), image)
    script = (
        f"import sys, flowiid; flowiid.bench('holdout', {str(renders)!r}, 'mine', 'out'); print('torch' in sys.modules)"
    )
    assert shell(sys.executable, "-c", script).stdout == "False\n"


def test_names_and_paths_may_hold_equals_signs():
    Path("lr=3").mkdir()
    assert split_spec("<b>=1+1_&%=lr=3") == ("<b>=1+1_&%", "lr=3")
    assert split_spec("a=b=python:m:f") == ("a=b", "python:m:f")


def tiny_marigold(folder, albedo_space):
    import torch
    from diffusers import AutoencoderKL, DDIMScheduler, MarigoldIntrinsicsPipeline, UNet2DConditionModel
    from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

    torch.manual_seed(0)
    blocks = {
        "down_block_types": ["CrossAttnDownBlock2D"],
        "up_block_types": ["CrossAttnUpBlock2D"],
        "norm_num_groups": 4,
    }
    unet = UNet2DConditionModel(
        8, 12, 8, block_out_channels=[8], layers_per_block=1, cross_attention_dim=8, attention_head_dim=2, **blocks
    )
    text = CLIPTextConfig(
        vocab_size=2,
        hidden_size=8,
        intermediate_size=8,
        num_attention_heads=1,
        num_hidden_layers=1,
        bos_token_id=0,
        eos_token_id=1,
        pad_token_id=1,
    )
    properties = {
        "target_names": ["albedo", "shading"],
        "albedo": {"prediction_space": albedo_space},
        "shading": {"prediction_space": "linear"},
    }
    MarigoldIntrinsicsPipeline(
        unet,
        AutoencoderKL(block_out_channels=[4], norm_num_groups=2),
        DDIMScheduler(prediction_type="v_prediction", clip_sample=False),
        CLIPTextModel(text),
        CLIPTokenizer(vocab={"<|startoftext|>": 0, "<|endoftext|>": 1}, merges=[], model_max_length=77),
        "intrinsics",
        properties,
        4,
        16,
    ).save_pretrained(folder)


def test_marigold_runs_at_the_size_and_gamma_of_its_own_evaluation(monkeypatch):
    from diffusers import MarigoldIntrinsicsPipeline

    tiny_marigold("linear", "linear")
    shutil.copytree("linear", "gamma")
    index = json.loads(Path("gamma/model_index.json").read_text())
    index["target_properties"]["albedo"]["prediction_space"] = "srgb"
    Path("gamma/model_index.json").write_text(json.dumps(index))
    call, calls = MarigoldIntrinsicsPipeline.__call__, []
    monkeypatch.setattr(
        MarigoldIntrinsicsPipeline,
        "__call__",
        lambda *given, **named: calls.append((given, named)) or call(*given, **named),
    )
    image = np.random.default_rng(0).random((24, 20, 3), np.float32)
    linear, gamma = (flowiid.decompose(image, name) for name in ("linear", "gamma"))
    np.testing.assert_allclose(calls[0][0][1], image ** (1 / 2.2), rtol=1e-5)
    assert calls[0][1]["processing_resolution"] == 0
    np.testing.assert_array_equal(gamma.shading, linear.shading)
    np.testing.assert_allclose(gamma.albedo, linear.albedo**2.2, rtol=1e-5)


def test_careagas_package_is_called_as_its_source_says(monkeypatch):
    """A stand-in with the package's signatures and keys. Its shading is a random constant, near 3."""
    Path("intrinsic").mkdir()
    Path("intrinsic/pipeline.py").write_text(
        "import numpy as np\n"
        "def load_models(path, stage=4, device='cuda'): return path\n"
        "def run_gray_pipeline(models, img_arr, maintain_size=False, linear=False, device='cuda'):\n"
        "    assert (models, maintain_size, linear) == ('paper_weights', True, True) and img_arr.max() <= 1\n"
        "    shading = np.full(img_arr.shape[:2], 3 + 1e-3 * np.random.rand())\n"
        "    return {'gry_alb': img_arr / shading[..., None], 'gry_shd': 1 / (1 + shading)}\n"
        "def run_pipeline(models, img_arr, linear=False, device='cuda'):\n"
        "    assert (models, linear) == ('v2', True)\n"
        "    return {'hr_alb': img_arr.repeat(2, 0) / 3, 'hr_shd': 3 + 0 * img_arr.repeat(2, 0)}"
    )
    image = np.full((8, 8, 3), 5, np.float32)
    with pytest.raises(FlowIIDError, match="compphoto/Intrinsic"):
        flowiid.decompose(image, "careaga-2023")
    monkeypatch.syspath_prepend(Path.cwd())
    for name in ("careaga-2023", "careaga-2024"):
        albedo, shading = flowiid.decompose(image, name)
        np.testing.assert_allclose(albedo * shading, image, rtol=1e-5)
        np.testing.assert_array_equal(flowiid.decompose(image, name).shading, shading)


def test_closures_of_one_function_are_different_methods(renders):
    def make(power):
        return flowiid.declare(version="1")(lambda image, mask: (image**power, None))

    result = flowiid.bench("holdout", renders, {"a": make(1), "b": make(0.2)})
    assert lmse(result, "a") != lmse(result, "b")


def test_a_module_that_cannot_be_imported_fails_alone(renders):
    Path("broken_method.py").write_text("raise RuntimeError('no CUDA')")
    with pytest.raises(FlowIIDError, match="no CUDA") as caught:
        flowiid.bench("holdout", renders, ["a=python:broken_method:f", "chromaticity"])
    assert list(caught.value.result.record.methods) == ["chromaticity"]
