"""Averages, intervals and tests. The scene is the unit, since its samples share geometry and paint."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from flowiid.benchmarks.protocol import Average

RESAMPLES = 10_000
EXACT_UP_TO = 40  # scenes
_RANDOM_FLIPS = 200_000
Folds = dict[str, list[str]] | None  # of scenes. Each fold weighs the same
Floats = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class SceneMeans:
    """One figure's mean in each scene, on the scale where the protocol's average is a weighted mean of them."""

    means: "pd.Series[float]"
    weights: Floats
    logarithmic: bool

    @classmethod
    def of(cls, scores: pd.DataFrame, average: Average, folds: Folds = None) -> Self:
        values = np.log(scores["value"].clip(lower=1e-300)) if average == "geometric" else scores["value"]
        by_scene = pd.Series(values).groupby(scores["scene"])
        weights = np.ones(by_scene.ngroups) if average == "scene" else by_scene.size().to_numpy(float)
        if folds:
            fold_of = {scene: fold for fold, scenes in folds.items() for scene in scenes}
            weights = (
                weights
                / pd.Series(weights).groupby([fold_of.get(s, "") for s in by_scene.groups]).transform("sum").to_numpy()
            )
        return cls(by_scene.mean(), weights, average == "geometric")

    def restore(self, values: Any) -> Any:
        return np.exp(values) if self.logarithmic else values

    def average(self) -> float:
        return float(self.restore(np.average(self.means.to_numpy(), weights=self.weights)))

    def interval(self) -> tuple[float, float]:
        """A 95% percentile bootstrap. Every figure and method meets the same resamples."""
        rng, count = np.random.default_rng(0), len(self.weights)
        totals, averages = self.means.to_numpy() * self.weights, []
        for _ in range(RESAMPLES // 500):
            picks = rng.integers(count, size=(500, count))
            averages.append(totals[picks].sum(axis=1) / self.weights[picks].sum(axis=1))
        low, high = self.restore(np.percentile(np.concatenate(averages), [2.5, 97.5]))
        return float(low), float(high)


def summarise(scores: pd.DataFrame, average: Average, folds: Folds = None) -> pd.DataFrame:
    """Return `component, metric, value, low, high, n` for one method's scores; n counts samples."""
    rows = []
    for (component, metric), figure in scores.groupby(["component", "metric"], sort=False):
        scenes = SceneMeans.of(figure, average, folds)
        rows.append((component, metric, scenes.average(), *scenes.interval(), len(figure)))
    return pd.DataFrame(rows, columns=["component", "metric", "value", "low", "high", "n"])


def _signed_sums(values: Floats) -> Floats:
    sums = np.zeros(1)
    for value in values:
        sums = np.concatenate([sums + value, sums - value])
    return sums


def sign_flip_test(differences: Floats) -> float:
    """Return the two-sided p-value for "each paired difference was as likely to have the other sign".

    Up to EXACT_UP_TO pairs, all sign patterns are counted, by meeting in the middle. Beyond, a seeded sample of them
    that includes the observed one gives a test that still never exceeds its level.
    """
    differences = differences[differences != 0]
    threshold = abs(differences.sum()) - 1e-12 * np.abs(differences).sum()
    if threshold <= 0:
        return 1.0
    if len(differences) <= EXACT_UP_TO:
        left, right = (np.sort(_signed_sums(half)) for half in np.array_split(differences, 2))
        return float(2 * (len(right) - np.searchsorted(right, threshold - left)).sum() / (len(left) * len(right)))
    rng, extreme = np.random.default_rng(0), 1
    for _ in range(_RANDOM_FLIPS // 1000):
        flips = rng.integers(0, 2, (1000, len(differences)), np.int8)
        extreme += int((np.abs(2 * (flips @ differences) - differences.sum()) >= threshold).sum())
    return extreme / (_RANDOM_FLIPS + 1)


def holm(p_values: Floats) -> Floats:
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return np.minimum(adjusted, 1)
