"""Predicting and scoring as two steps."""

import os
import signal
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import contents, figure, replace_in, shell

import flowiid
from flowiid import FlowIIDError
from flowiid.benchmarks import reading, trial
from flowiid.imaging.io import write_image

PROTOCOL = "name: mine\nsource: folder\nmetrics:\n  lmse: {definition: grosse_lmse, window: 8}\n"
METHOD = """
import os, signal
import flowiid

@flowiid.declare(version="1")
def root(image, mask):
    with open("calls", "ab") as calls:
        if calls.tell() == int(os.environ.get("DIE_AFTER", -1)):
            os.kill(os.getpid(), signal.SIGKILL)
        calls.write(b".")
    return image**0.5, image**0.5
"""
SPEC = "root=python:root_method:root"


def write_set(count, side=24, folder="data"):
    rng = np.random.default_rng(0)
    for index in range(count):
        albedo, shading = rng.uniform(0.1, 1, (2, side, side, 3)).astype(np.float32)
        write_image(Path(f"{folder}/test/s{index:02d}.npy"), albedo * shading)
        write_image(Path(f"{folder}/test/s{index:02d}_albedo.npy"), albedo)


@pytest.fixture(autouse=True)
def _files(_in_scratch_folder):
    write_set(12)
    Path("mine.yaml").write_text(PROTOCOL)
    Path("root_method.py").write_text(METHOD)
    Path("calls").touch()


def calls():
    count = len(Path("calls").read_bytes())
    Path("calls").write_bytes(b"")
    return count


@pytest.mark.parametrize("keep", ["--keep-predictions", "--no-keep-predictions"])
def test_a_killed_run_goes_on_from_its_last_sample(keep):
    arguments = "flowiid", "bench", "mine.yaml", "--data", "data", "--method", "chromaticity", "--method", SPEC, keep
    killed = shell(*arguments, "--out", "out", check=False, env=os.environ | {"DIE_AFTER": "7"})
    assert (killed.returncode, calls()) == (-signal.SIGKILL, 7)
    resumed = flowiid.bench("mine.yaml", "data", SPEC, "out", keep_predictions="no" not in keep)
    assert calls() == 5
    pd.testing.assert_frame_equal(resumed.scores, flowiid.bench("mine.yaml", "data", ["chromaticity", SPEC]).scores)
    assert len(list(Path("out").rglob("*.npz"))) == (0 if "no" in keep else 24)


def test_a_new_metric_reruns_no_method_and_gives_the_figures_of_a_fresh_run():
    flowiid.bench("mine.yaml", "data", [SPEC, "flowiid-lite"], "out")
    assert calls() == 12
    Path("mine.yaml").write_text(PROTOCOL + "  rmse: {definition: rmse}\n")
    rescored = flowiid.bench("mine.yaml", "data", SPEC, "out")
    replace_in("mine.yaml", "name: mine", "name: other")
    elsewhere = flowiid.bench("mine.yaml", "data", SPEC, "other", predictions="out/predictions")
    assert calls() == 0
    fresh = flowiid.bench("mine.yaml", "data", [SPEC, "flowiid-lite"])
    for method in ("root", "flowiid-lite"):
        assert figure(rescored, method, metric="rmse") == figure(fresh, method, metric="rmse")
    assert figure(elsewhere, "root", metric="rmse") == figure(fresh, "root", metric="rmse")


def test_only_a_changed_image_or_a_damaged_prediction_is_predicted_again():
    flowiid.bench("mine.yaml", "data", SPEC, "out")
    calls()
    for name in ("s03", "s04_albedo"):  # a method never sees the truth
        np.save(f"data/test/{name}.npy", np.load(f"data/test/{name}.npy")[::-1])
    result = flowiid.bench("mine.yaml", "data", SPEC, "out")
    assert calls() == 1
    np.testing.assert_array_equal(result.prediction("root", "s03")["albedo"], np.load("data/test/s03.npy") ** 0.5)
    with next(Path("out/predictions").rglob("*.npz")).open("r+b") as kept:
        kept.seek(5000)
        kept.write(b"rot")
    replace_in("mine.yaml", "window: 8", "window: 4")
    flowiid.bench("mine.yaml", "data", SPEC, "out")
    assert calls() == 1


def test_large_predictions_are_kept_only_on_request(monkeypatch, capsys):
    monkeypatch.setattr(trial, "KEEP_UP_TO_BYTES", 11 * 2 * 24 * 24 * 3 * 4)
    flowiid.bench("mine.yaml", "data", SPEC, "out")
    assert "only --keep-predictions keeps them" in capsys.readouterr().err
    assert not list(Path("out").rglob("*.npz"))
    flowiid.bench("mine.yaml", "data", SPEC, "out", keep_predictions=True)
    assert len(list(Path("out").rglob("*.npz"))) == 12


def test_a_replaced_method_takes_its_predictions_along():
    flowiid.bench("mine.yaml", "data", [SPEC, "chromaticity"], "out")
    replace_in("root_method.py", "0.5,", "0.6,")
    flowiid.bench("mine.yaml", "data", SPEC, "out")
    assert calls() == 24
    assert len(list(Path("out/predictions").iterdir())) == len(list(Path("out/methods").iterdir())) == 2


def test_one_method_is_in_memory_at_a_time():
    for name in "abc":
        Path(f"heavy_{name}.py").write_text(
            "import gc\nclass Weights: pass\n"
            "assert not any(type(held).__name__ == 'Weights' for held in gc.get_objects())\n"
            "weights = Weights()\ndef method(image, mask): return image, None"
        )
    script = "import flowiid; flowiid.bench('mine.yaml', 'data', [f'{n}=python:heavy_{n}:method' for n in 'abc'])"
    assert shell(sys.executable, "-c", script, check=False).stderr == ""


def test_memory_follows_neither_samples_nor_cores(monkeypatch):
    one = 400 * 400 * 3 * 4
    monkeypatch.setattr(reading, "_MEMORY_BYTES", one)
    monkeypatch.setattr(trial, "thread_count", lambda: 8)
    flowiid.bench("mine.yaml", "data", "chromaticity")  # imports
    tracemalloc.start()
    flowiid.bench("mine.yaml", "data", {name: lambda *_: (np.ones((400, 400, 3), np.float32), None) for name in "ab"})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert one < peak < 3.5 * one


def test_several_methods_read_each_frame_once(monkeypatch):
    read, keys = reading.read_frame, []
    monkeypatch.setattr(reading, "read_frame", lambda source, frame: keys.append(frame.key) or read(source, frame))
    together = flowiid.bench("holdout", "data", ["chromaticity", "constant-albedo", "constant-shading"])
    assert len(keys) == len(set(keys)) == 12
    monkeypatch.setattr(reading, "MAX_SPOOL_BYTES", 0)
    assert figure(flowiid.bench("holdout", "data", "constant-shading"), "constant-shading") == figure(
        together, "constant-shading"
    )


def test_a_residual_is_scored_where_there_is_a_truth_and_no_component_is_dropped():
    Path("mine.yaml").write_text("name: mine\nmetrics:\n  mse: {definition: plain_mse, components: [residual]}")
    for index in range(12):
        write_image(Path(f"data/test/s{index:02d}_residual.npy"), np.full((24, 24, 3), 0.25, np.float32))
        write_image(Path(f"files/s{index:02d}_residual.npy"), np.full((24, 24, 3), 0.125, np.float32))
    methods = {"files": "files", "triple": lambda image, mask: (None, None, 0 * image)}
    result = flowiid.bench("mine.yaml", "data", methods, "out")
    assert [figure(result, name, "residual", "mse") for name in methods] == [0.125**2, 0.25**2]
    assert "<span>Residual</span>" in flowiid.report("out", "site").with_name("gallery-mine.html").read_text()
    with pytest.raises(FlowIIDError, match="returned reflectance, which is not one of"):
        flowiid.bench("mine.yaml", "data", lambda image, mask: {"reflectance": image, "residual": image})


def test_a_metrics_options_are_checked():
    for option, message in (("window: 1", "window: Input should be greater"), ("side: 8", "takes no side")):
        Path("mine.yaml").write_text(PROTOCOL.replace("window: 8", option))
        with pytest.raises(FlowIIDError, match=message):
            flowiid.bench("mine.yaml", "data", "chromaticity")


def test_a_method_that_works_in_place_changes_no_truth():
    def in_place(image, mask):
        mask[:12] = False
        return np.square(image, out=image), None

    copying = {"in_place": lambda image, mask: (image**2, None)}
    first, second = (
        flowiid.bench("mine.yaml", "data", method, out) for method, out in ((in_place, "a"), (copying, "b"))
    )
    pd.testing.assert_frame_equal(first.scores, second.scores)
    assert contents("a/truth") == contents("b/truth")


def test_a_component_that_is_given_for_some_samples_only_is_an_error():
    shadings = iter([None, *[np.ones((24, 24))] * 11])
    with pytest.raises(FlowIIDError, match="other components for s01"):
        flowiid.bench("mine.yaml", "data", lambda image, mask: (image, next(shadings)))
