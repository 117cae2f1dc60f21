"""Tells whether two rows were scored alike, by what the scoring code does and not by how it is written.

Each row records a few numbers that depend on that code alone: the figures of a fixed made-up prediction, and the means
of the prepared truth. A release that changes no figure leaves them as they are, and so leaves old rows comparable.
"""

import math
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from flowiid.benchmarks.protocol import Measure, Protocol
from flowiid.benchmarks.score import pairs_of, score
from flowiid.benchmarks.statistics import SceneMeans
from flowiid.common.errors import FlowIIDError
from flowiid.data.sample import Judgements, Patches, Sample

Calibration = dict[str, float]

_TOLERANCE = 1e-4  # processors round differently
_HEIGHT, _WIDTH = 48, 64
# What release 0.1.0's code gives for the probe, under each metric at its defaults. Its results did not record them.
_RELEASED = {
    "mse": 0.0135811,
    "rmse": 0.116538,
    "rmse_unscaled": 0.2068966,
    "grosse_lmse": 0.03623883,
    "barron_lmse": 0.04143162,
    "luo_lmse": 0.009446635,
    "plain_mse": 0.04453575,
    "plain_lmse": 0.03930896,
    "ssim": 0.8321343,
    "plain_ssim": 0.7492999,
    "dssim": 0.08361474,
    "plain_dssim": 0.12535,
    "whdr": 0.68,
}


def agree(first: Mapping[str, float], second: Mapping[str, float]) -> bool:
    return all(
        math.isclose(first[name], second[name], rel_tol=_TOLERANCE, abs_tol=1e-9)
        for name in first.keys() & second.keys()
    )


def released_calibration(protocol: Protocol, source: str) -> Calibration:
    figures = {f"default {m.definition}": _RELEASED[m.definition] for m in protocol.metrics.values()}
    return figures | ({"true shadings": 0} if source == "folder" else {})  # it did not read a folder's


def truth_sums(sample: Sample) -> Calibration:
    """Return one sample's part of a row's calibration."""
    layers = {"image": sample.image, "mask": sample.mask, **sample.truth}
    return {f"mean {name}": float(layer[::8].mean()) for name, layer in layers.items()}


def probe_figures(protocol: Protocol) -> Calibration:
    sample, prediction = probe()
    figures = {}
    for name, measure in protocol.metrics.items():
        default = Measure(definition=measure.definition, components=["albedo"])
        plain = Protocol(name="probe", metrics={name: default})
        own = protocol.model_copy(update={"metrics": {name: measure}})
        for label, scored in ((f"default {measure.definition}", plain), (f"figure {name}", own)):
            with suppress(FlowIIDError):  # such as a window that is larger than the probe
                scores = score(sample, prediction, pairs_of(sample, prediction, scored.prepare), scored)
                figures[label] = sum(value for *_, value in scores)
    three = pd.DataFrame({"scene": ["a", "a", "b"], "value": [1.0, 2.0, 5.0]})
    return figures | {"average": SceneMeans.of(three, protocol.average).average()}


def probe() -> tuple[Sample, dict[str, np.ndarray]]:
    """Waves, which every machine computes alike. The prediction is smaller than the truth, so that it is resized."""

    def waves(height: int, width: int, *frequencies: float) -> np.ndarray:
        y, x = np.mgrid[:height, :width] / height
        return np.dstack([0.5 + 0.4 * np.sin(f * x + 1) * np.cos((f + 3) * y) for f in frequencies]).astype(np.float32)

    truth = {"albedo": waves(_HEIGHT, _WIDTH, 5, 9, 14), "shading": waves(_HEIGHT, _WIDTH, 2)}
    mask = waves(_HEIGHT, _WIDTH, 3)[..., 0] > 0.25
    number = np.arange(200)
    points = (np.arange(800, dtype=float) * 0.618 % 1).astype(np.float64).reshape(-1, 2, 2)
    judgements = Judgements(points, number % 3, (1 + number % 5).astype(np.float64))
    patches = Patches((4 * waves(24, 32, 4)[..., 0]).astype(np.intp) - 1, waves(3, 1, 5, 9, 14)[:, 0].astype(float))
    sample = Sample("probe", "probe", "test", truth["albedo"] * truth["shading"], mask, truth, judgements, patches)
    return sample, {"albedo": 1.3 * waves(36, 48, 5.5, 8, 14), "shading": waves(36, 48, 2.5, 2, 1)}
