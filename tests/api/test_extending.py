"""Runs docs/extending.md from top to bottom, as a user outside the package would."""

import json
import os
import re
from pathlib import Path

import layouts
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, replace_in, shell

import flowiid
from flowiid import FlowIIDError
from flowiid.benchmarks.results import Result
from flowiid.data.shards import ShardFolder
from flowiid.imaging.io import write_image

BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S)
COMMANDS = dict(zip(("dataset", "metric", "method", "architecture"), (t for k, t in BLOCKS if k == "sh"), strict=True))


@pytest.fixture(autouse=True)
def _examples(_in_scratch_folder):
    for kind, text in BLOCKS:
        if kind != "sh":
            Path(text.split()[1]).write_text(text)
    for index, scene in enumerate(("kitchen", "eval1", "eval2")):
        image, albedo, _ = layouts.scene(index)
        write_image(Path(f"captures/{scene}/paint.png"), albedo)
        for shot in range(2):
            write_image(Path(f"captures/{scene}/shot{shot}.png"), image * (0.5 + 0.4 * shot) / image.max())


def run(example):
    return shell("bash", "-ec", COMMANDS[example])


def test_a_dataset_and_a_method_with_a_residual():
    run("dataset")
    rows = ShardFolder("shards").rows()
    assert [(row["key"], row["split"]) for row in rows[:3]] == [
        ("kitchen/shot0", "train"),
        ("kitchen/shot1", "train"),
        ("eval1/shot0", "test"),
    ]
    assert "Our studio's captures." in Path("shards/README.md").read_text()
    assert "gloss also gives a residual, which holdout does not score" in run("method").stderr
    result = Result.open(Path("results"))
    assert set(result.summary["method"]) == {"chromaticity", "gloss"}
    assert result.prediction("gloss", "eval1/shot0").keys() == {"albedo", "shading", "residual"}


def test_a_metric_where_higher_is_better_ranks_the_highest_first():
    run("metric")
    table = pd.read_csv("site/tables/peak.csv")
    assert table["Rank"].tolist() == [1, 2]
    assert table["Albedo PSNR"][0] > table["Albedo PSNR"][1]
    assert "PSNR ↑" in Path("site/tables/peak.md").read_text()
    result = Result.open(Path("peak"))
    truth = flowiid.read_image(flowiid.list_files(Path("captures/eval1"))[0], "srgb").astype(float)
    albedo = result.prediction("chromaticity", "eval1/shot0")["albedo"]
    error = np.mean(truth**2) - np.mean(truth * albedo) ** 2 / np.mean(albedo.astype(float) ** 2)
    scored = result.scores.set_index(["method", "sample"])["value"]["chromaticity", "eval1/shot0"]
    assert scored == pytest.approx(-10 * np.log10(error), rel=1e-5)
    with pytest.raises(FlowIIDError, match=r"no metric named scaled_psnr.*--plugin"):
        flowiid.bench("peak.yaml", "captures", "chromaticity")


def test_an_architecture_is_trained_scored_and_applied(tmp_path, monkeypatch):
    replace_in("with-cnn.yaml", "flows:\n", "vaes: []\nflows:\n  flowiid-demo: drop\n")  # only to save time
    run("architecture")
    assert json.loads(Path("models/cnn/config.json").read_text())["model"] == {"architecture": "small-cnn", "width": 8}
    assert "cnn" in json.loads(Path("reports/metrics.json").read_text())["holdout"]
    assert Path("decomposed/shot0_albedo.png").exists()
    replace_in("small_cnn.py", ".relu()", ".tanh()")
    assert re.search(r"flow@cnn +yes +its code changed, in small_cnn", shell("flowiid", "run", "--dry").stdout)
    monkeypatch.chdir(tmp_path.parent)  # outside the workspace, whose params.yaml names the plugin
    with pytest.raises(FlowIIDError, match="no architecture named small-cnn"):  # a checkpoint loads no code by itself
        flowiid.decompose(tmp_path / "captures/eval1/shot0.png", tmp_path / "models/cnn")


def test_installed_entry_points_need_no_option():
    Path("mine-1.dist-info").mkdir()
    Path("mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("mine-1.dist-info/entry_points.txt").write_text(
        "[flowiid.sources]\nstudio = studio\n[flowiid.metrics]\nscaled_psnr = peak:scaled_psnr\n"
    )
    arguments = "bench", "peak.yaml", "--data", "captures", "--method", "chromaticity", "--out", "out"
    assert "PSNR" in shell("flowiid", *arguments, env=os.environ | {"PYTHONPATH": "."}).stdout


def test_a_plugin_cannot_take_a_built_in_name():
    with pytest.raises(FlowIIDError, match="its own source named mit"):
        flowiid.register(flowiid.Source("mit", list, list))
    with pytest.raises(FlowIIDError, match="its own metric named mse"):

        @flowiid.metric(higher_is_better=True, scores_scale=True)
        def mse(pair):
            return 0
