"""`flowiid.metrics`, and results in a notebook."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, shell
from plain_metrics import loop_lmse

import flowiid
from flowiid import FlowIIDError, metrics
from flowiid.benchmarks.metrics import get_metric
from flowiid.imaging.io import write_image

RNG = np.random.default_rng(0)
TRUTH, PREDICTION = RNG.uniform(0.1, 1, (2, 3, 40, 48, 3)).astype(np.float32)
MASK = RNG.random((3, 40, 48)) > 0.2
DENSE = [name for name in dir(metrics) if get_metric(name).given == "truth" and name != "lpips"]


def tensor(values):
    return torch.from_numpy(values).movedim(-1, -3)


@pytest.mark.parametrize("name", DENSE)
def test_every_layout_gives_the_benchmarks_figure(name):
    for index in range(3):
        for role, layer in {"": TRUTH, "_albedo": TRUTH, "_mask": MASK[..., None].astype(np.float32)}.items():
            write_image(Path(f"raw/test/s{index}{role}.npy"), layer[index])
        write_image(Path(f"mine/s{index}_albedo.npy"), PREDICTION[index])
    Path("one.yaml").write_text(f"name: one\nmetrics: {{it: {{definition: {name}}}}}")
    expected, function = flowiid.bench("one.yaml", "raw", "mine").scores["value"].tolist(), getattr(metrics, name)
    prediction, truth, mask = PREDICTION[0], TRUTH[0], MASK[0]
    assert [
        function(prediction, truth, mask),
        function(prediction.astype(float), truth, 255 * mask.astype(np.uint8)),
        function(prediction.transpose(2, 0, 1), truth.transpose(2, 0, 1), mask[None]),
        function(tensor(prediction).requires_grad_(), tensor(truth), torch.from_numpy(mask).float()),
    ] == [expected[0]] * 4
    for masks in (torch.from_numpy(MASK), torch.from_numpy(MASK)[:, None]):
        assert function(tensor(PREDICTION), tensor(TRUTH), masks).tolist() == pytest.approx(expected, rel=1e-6)


def test_options_and_grey_against_rgb():
    prediction, truth, mask = PREDICTION[0], TRUTH[0], MASK[0]
    expected = loop_lmse(truth.astype(float), prediction.astype(float), mask, 8)
    assert metrics.grosse_lmse(prediction, truth, mask, window=8) == pytest.approx(expected, rel=1e-6)
    assert "window" in inspect.signature(metrics.grosse_lmse).parameters
    assert metrics.plain_mse(prediction[..., 0], truth) == pytest.approx(np.mean((prediction[..., :1] - truth) ** 2))
    assert metrics.plain_mse(prediction, truth[..., 0]) == pytest.approx(
        np.mean((prediction.mean(2) - truth[..., 0]) ** 2)
    )


def test_whdr_takes_a_file_of_judgements(shared):
    folder = shared / "data/iiw-sample/data"
    scores = flowiid.bench("iiw", folder, "constant-shading", subset=True).scores.query("metric == 'whdr_20'")
    key, expected = scores[["sample", "value"]].iloc[0]
    photo = flowiid.read_image(next(f for f in flowiid.list_files(folder) if f.name == f"{key}.png"), "srgb")
    assert metrics.whdr(photo, folder / f"{key}.json", delta=0.2) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((PREDICTION[0, 1:], TRUTH[0]), "prediction 1×39×48, the truth 1×40×48"),
        ((tensor(PREDICTION), tensor(TRUTH)[0]), "prediction 3×40×48, the truth 1×40×48"),
        ((torch.from_numpy(PREDICTION), torch.from_numpy(TRUTH)), "A tensor is C×H×W"),
        ((PREDICTION, TRUTH), "an image is H×W or H×W×C"),
        ((PREDICTION[0].astype(np.uint8), TRUTH[0]), "colour space is unknown"),
        ((PREDICTION[0] * np.nan, TRUTH[0]), "NaN"),
    ],
)
def test_what_is_ambiguous_is_refused(arguments, message):
    with pytest.raises(FlowIIDError, match=message):
        metrics.mse(*arguments)


def test_a_result_shows_as_its_table_and_reopens(renders):
    result = flowiid.bench("holdout", renders, {"<b>": "constant-albedo", "lite": "flowiid-lite"}, "runs/out")
    assert result.table["rank"].to_dict() == {"lite": 1, "<b>": 2}
    assert "&lt;b&gt;" in result._repr_html_()
    assert f"{result.table['albedo', 'lmse']['lite']:.4f}" in repr(result)
    assert repr(flowiid.load_results("runs")) == repr(result)


def test_the_api_page_covers_what_dir_lists():
    documented = set(re.findall(r"`(?:@?flowiid\.)?(\w+)", (ROOT / "docs/api.md").read_text()))
    assert {"bench", "metrics", "Dataset", "load_results"} <= set(dir(flowiid)) <= documented
    assert all(getattr(flowiid, name).__doc__ for name in dir(flowiid))
    assert shell("flowiid", "--version").stdout == f"flowiid {flowiid.__version__}\n"
