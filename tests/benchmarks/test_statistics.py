from itertools import product

import numpy as np
import pandas as pd
import pytest

from flowiid.benchmarks.statistics import holm, sign_flip_test, summarise


def table(values, scenes):
    return pd.DataFrame({"scene": scenes, "component": "albedo", "metric": "lmse", "value": values})


@pytest.mark.parametrize(
    ("average", "expected"), [("arithmetic", 13 / 3), ("geometric", 32 ** (1 / 3)), ("scene", 5.25)]
)
def test_averages(average, expected):
    (row,) = summarise(table([1.0, 4.0, 8.0], ["a", "a", "b"]), average).itertuples()
    assert (row.value, row.n) == (pytest.approx(expected), 3)
    assert row.low <= row.value <= row.high


def test_interval_resamples_scenes_and_not_samples():
    values = np.random.default_rng(1).normal(5, 1, 200)
    once = summarise(table(values, range(200)), "arithmetic").iloc[0]
    repeated = summarise(table(np.repeat(values, 10), np.repeat(range(200), 10)), "arithmetic").iloc[0]
    assert once.high - once.low == pytest.approx(2 * 1.96 * values.std() / 200**0.5, rel=0.05)
    assert (repeated.low, repeated.high) == pytest.approx((once.low, once.high))


@pytest.mark.parametrize("seed", range(8))
def test_sign_flip_counts_every_pattern(seed):
    differences = np.random.default_rng(seed).integers(-3, 6, 3 + seed).astype(float)
    sums = np.array(list(product([1, -1], repeat=len(differences)))) @ differences
    assert sign_flip_test(differences) == pytest.approx(np.mean(np.abs(sums) >= abs(differences.sum())))


def test_sign_flip_at_the_extremes():
    assert sign_flip_test(np.ones(10)) == 2 / 2**10
    assert sign_flip_test(np.zeros(10)) == 1
    # 30 wins in 50 equal differences: the two-sided binomial tail.
    assert sign_flip_test(np.repeat([1.0, -1.0], [30, 20])) == pytest.approx(0.2026, abs=0.005)


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])
