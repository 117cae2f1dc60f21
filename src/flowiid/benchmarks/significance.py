"""Does A beat B, and on which scenes?"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from flowiid.benchmarks.calibration import agree
from flowiid.benchmarks.results import Result
from flowiid.benchmarks.statistics import SceneMeans, holm, sign_flip_test
from flowiid.common.errors import FlowIIDError, some

LEVEL = 0.05


class Comparison(NamedTuple):
    # component, metric, a, b, p, p_holm, winner ("a", "b" or ""), a_better, b_better (numbers of scenes)
    metrics: pd.DataFrame
    # component, metric, scene, a, b, better: A's worst losses first
    scenes: pd.DataFrame


def _scores(result: Result, method: str) -> pd.DataFrame:
    if method not in result.record.methods:
        raise FlowIIDError(f"{result.folder} has no method {method}. It has: {some(result.record.methods, 20)}.")
    if seen := result.record.methods[method].seen_test_scenes:
        raise FlowIIDError(
            f"{method} was trained on test scenes ({some(seen, 4)}), so a comparison would mean nothing."
        )
    if unfair := result.record.methods[method].unfair:
        raise FlowIIDError(f"{method} has no rank under this protocol ({unfair}), so a comparison would mean nothing.")
    if outdated := result.record.methods[method].outdated:
        raise FlowIIDError(f"The scores of {method} are outdated ({outdated}). Bench it again first.")
    return result.scores[result.scores["method"] == method]


def compare_methods(result_a: Result, a: str, result_b: Result, b: str) -> Comparison:
    if result_a.record.fingerprint != result_b.record.fingerprint:
        raise FlowIIDError(
            f"{a} and {b} were scored under different protocols or on different files, and cannot be compared."
        )
    protocol = result_a.record.protocol
    figures_b = dict(iter(_scores(result_b, b).groupby(["component", "metric"])))
    figures_a = _scores(result_a, a).groupby(["component", "metric"], sort=False)
    if not agree(result_a.record.methods[a].calibration, result_b.record.methods[b].calibration):
        raise FlowIIDError(f"{a} and {b} were scored by code that gives other figures. Bench both with one flowiid.")
    rows, scenes = [], []
    for (component, metric), figure in figures_a:
        if (component, metric) not in figures_b:
            continue
        first, second = (
            SceneMeans.of(scores, protocol.average, protocol.samples.folds)
            for scores in (figure, figures_b[component, metric])
        )
        sign = 1 if result_a.record.metrics[metric].higher_is_better else -1
        lead = sign * (first.means - second.means).to_numpy()
        leader = "a" if lead @ first.weights > 0 else "b"
        p = sign_flip_test(lead * first.weights)
        rows.append(
            (component, metric, first.average(), second.average(), p, leader, (lead > 0).sum(), (lead < 0).sum())
        )
        values = {"a": first.restore(first.means.to_numpy()), "b": second.restore(second.means.to_numpy())}
        better = np.select([lead > 0, lead < 0], ["a", "b"], "")
        table = pd.DataFrame(
            {"component": component, "metric": metric, "scene": first.means.index, **values, "better": better}
        )
        scenes.append(table.iloc[np.argsort(lead, kind="stable")])
    if not rows:
        raise FlowIIDError(f"{a} and {b} have no component in common.")
    metrics = pd.DataFrame(rows, columns=["component", "metric", "a", "b", "p", "winner", "a_better", "b_better"])
    metrics.insert(5, "p_holm", holm(metrics["p"].to_numpy()))
    metrics["winner"] = metrics["winner"].where(metrics["p_holm"] < LEVEL, "")
    return Comparison(metrics, pd.concat(scenes, ignore_index=True))
