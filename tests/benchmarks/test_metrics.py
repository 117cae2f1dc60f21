from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plain_metrics import loop_lmse
from skimage.metrics import structural_similarity

import flowiid
from flowiid.benchmarks.metrics import METRICS, get_metric
from flowiid.benchmarks.metrics.human import whdr
from flowiid.benchmarks.metrics.lmse import barron_lmse, grosse_lmse, luo_lmse, plain_lmse
from flowiid.benchmarks.metrics.pair import Judged, Pair
from flowiid.benchmarks.metrics.squared import mse, plain_mse
from flowiid.benchmarks.metrics.structural import dssim, plain_dssim, plain_ssim, ssim
from flowiid.benchmarks.protocol import Preparation
from flowiid.benchmarks.score import conform
from flowiid.data.sample import Judgements
from flowiid.data.sources import SOURCES, list_frames, read_frame
from flowiid.imaging.color import channel_mean

DEFINITIONS = {
    ("grosse", "lmse"): grosse_lmse,
    ("careaga", "lmse"): lambda pair: grosse_lmse(pair, 16),
    ("barron", "lmse"): barron_lmse,
    ("barron", "mse"): mse,
    ("luo", "mse"): mse,
    ("luo", "lmse"): luo_lmse,
    ("luo", "dssim"): dssim,
    ("flowiid", "mse"): plain_mse,
    ("flowiid", "lmse"): plain_lmse,
    ("flowiid", "dssim"): plain_dssim,
}


def test_every_reference_value(shared, mit):
    frames = {frame.key: frame for frame in list_frames(SOURCES["mit"], mit)}
    for (name, kind), rows in pd.read_csv(shared / "reference/metric-values.csv").groupby(["object", "prediction"]):
        sample = read_frame(SOURCES["mit"], frames[name])
        grey = channel_mean(sample.image)
        shading = np.ones_like(grey) if kind == "constant-shading" else np.sqrt(grey + 0.01)
        for row in rows.itertuples():
            truth, predicted = (
                (sample.truth["albedo"], sample.image / shading)
                if row.component == "albedo"
                else (sample.truth["shading"], shading)
            )
            truth = channel_mean(truth) if row.definition in ("grosse", "flowiid") else truth
            value = DEFINITIONS[row.definition, row.metric](
                Pair(truth, conform(predicted, truth, Preparation()), sample.mask)
            )
            assert value == pytest.approx(row.value, rel=1e-3 if row.metric == "dssim" else 1e-6), row


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.integers(21, 70), st.integers(21, 70), st.sampled_from([1, 3]), st.integers(2, 21), st.integers(0, 999))
def test_lmse_equals_the_plain_loop_and_ignores_scale(height, width, channels, window, seed):
    rng = np.random.default_rng(seed)
    truth, prediction = rng.random((2, height, width, channels))
    prediction[:12, :12] = 0
    mask = rng.random((height, width)) > 0.3
    pair, brighter = Pair(truth, prediction, mask), Pair(truth, 7 * prediction, mask)
    assert grosse_lmse(pair, window) == pytest.approx(loop_lmse(truth, prediction, mask, window), rel=1e-9)
    for metric in (mse, barron_lmse, luo_lmse, ssim, dssim):
        assert metric(brighter) == pytest.approx(metric(pair), rel=1e-9)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.integers(11, 150), st.integers(11, 900), st.sampled_from([1, 3]), st.integers(0, 999))
def test_ssim_equals_scikit_images(height, width, channels, seed):
    rng = np.random.default_rng(seed)
    truth = rng.random((height, width, channels), np.float32)
    pair = Pair(
        truth, truth + rng.uniform(0, 0.5) * rng.random(truth.shape, np.float32), np.ones((height, width), bool)
    )
    plain = partial(structural_similarity, truth.astype(float), channel_axis=2)
    assert plain_ssim(pair, 2) == pytest.approx(plain(pair.prediction.astype(float), data_range=2), abs=1e-6)
    gaussian = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False, "data_range": 1}
    assert dssim(pair) == pytest.approx(
        (1 - plain(pair.scale * pair.prediction.astype(float), **gaussian)) / 2, abs=1e-6
    )


DENSE = [name for name in METRICS.names() if METRICS.is_built_in(name) and get_metric(name).given == "truth"]


@pytest.mark.parametrize("name", [name for name in DENSE if name != "lpips"])
def test_each_metric_is_as_it_declares(name):
    metric, rng = get_metric(name), np.random.default_rng(0)
    truth, noise = rng.uniform(0.2, 0.8, (40, 40, 3)), rng.normal(0, 0.02, (40, 40, 3))
    near, far, bright = (
        metric.function(Pair(truth, prediction, np.ones((40, 40), bool)))
        for prediction in (truth + noise, truth + 5 * noise, 2 * (truth + noise))
    )
    assert (near > far) == metric.facts.higher_is_better
    assert (bright != pytest.approx(near)) == metric.facts.scores_scale
    assert metric.facts.formula


def test_whdr_weighs_the_contradicted_judgements():
    albedo = np.array([[0.5, 0.575], [0.1, 0.5]], np.float32)[..., None]
    left, right, below = (0.2, 0.2), (1.0, 0.2), (0.2, 0.9)
    judgements = Judgements(
        np.array([[left, right], [left, below], [below, left]]), np.array([0, 2, 2]), np.array([1.0, 2, 5])
    )
    assert whdr(Judged(albedo, judgements), 0.1) == (1 + 5) / 8
    assert whdr(Judged(albedo, judgements), 0.2) == 5 / 8


def test_classical_baselines_match_grosses_code(shared, mit):
    reference = pd.read_csv(shared / "reference/classical-baselines.csv").set_index(["method", "object"])
    scores = flowiid.bench("mit-grosse", mit, reference.index.levels[0]).scores
    ours = scores.pivot(index=["method", "sample"], columns="component", values="value")
    assert len(ours) == 6 * 16
    for component in ("albedo", "shading"):
        expected = reference[f"{component}_lmse"][ours.index]
        np.testing.assert_allclose(ours[component].groupby(level=0).mean(), expected.groupby(level=0).mean(), rtol=0.01)


def test_mit_barron_figures(mit):
    expected = {"constant-shading": [0.0486, 0.0469, 0.0373], "retinex-color": [0.0209, 0.0149, 0.0174]}
    values = flowiid.bench("mit-barron", mit, list(expected)).summary.set_index(["method", "component", "metric"])[
        "value"
    ]
    for method, figures in expected.items():
        ours = [values[method, "albedo", "mse"], values[method, "shading", "mse"], values[method, "both", "lmse"]]
        assert np.round(ours, 4).tolist() == figures
