"""What release 0.1.0 stored."""

import json
import re
import tarfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import contents, figure, replace_in, shell
from helpers import flowiid as command

import flowiid
from flowiid import FlowIIDError
from flowiid.benchmarks.results import Result
from flowiid.common.settings import parse_yaml, read_yaml
from flowiid.data.sources import list_frames
from flowiid.data.verify import verify_shards
from flowiid.imaging.io import write_image
from flowiid.pipelines import upgrade
from flowiid.pipelines.merge import merge_yaml
from flowiid.pipelines.profiles import require_unedited
from flowiid.pipelines.splits import source_of
from flowiid.pipelines.workspace import forecast_pipeline


@pytest.fixture
def released(shared, tmp_path, monkeypatch):
    with tarfile.open(shared / "released/0.1.0.tar.gz") as tar:
        tar.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path / "workspace")
    return tmp_path


def certain_to_run():
    return {rerun.stage for rerun in forecast_pipeline(None, [], False) if rerun.certain}


def test_its_rows_rank_beside_new_ones(released, mit):
    stored = pd.read_csv(released / "mit-barron-results/summary.csv", float_precision="round_trip")
    result = flowiid.bench("mit-barron", mit, "again=constant-shading", released / "mit-barron-results")
    pd.testing.assert_frame_equal(result.summary[: len(stored)], stored)
    assert figure(result, "again") == pytest.approx(figure(result, "constant-shading"), rel=1e-6)
    flowiid.report(result, "site")
    table = pd.read_csv("site/tables/mit-barron.csv").set_index("Method")
    assert table["Rank"].notna().all()
    assert table["Rank"]["retinex-color"] == 1


def test_its_shards_and_checkpoints_give_what_they_gave(released):
    assert verify_shards(Path("data/shards/rendered")).counts == {"train": 2, "val": 2, "test": 2}
    stored = Result.open(Path("reports/scores/bench/holdout"))
    methods = {"flowiid-demo": "models/flowiid-demo", "flowiid-lite": released / "compact-checkpoint"}
    result = flowiid.bench("holdout", "data/renders/rendered", methods)
    assert result.record.fingerprint == stored.record.fingerprint
    expected = stored.scores[stored.scores["method"].isin(list(methods))].reset_index(drop=True)
    pd.testing.assert_frame_equal(result.scores, expected, rtol=1e-4)
    image = np.random.default_rng(0).random((32, 32, 3), np.float32)
    exported, checkpoint = (flowiid.decompose(image, m) for m in (released / "exported.onnx", "models/flowiid-demo"))
    np.testing.assert_allclose(exported.shading, checkpoint.shading, atol=1e-4)


def test_upgrade_keeps_edits_and_outputs_and_retrains_nothing(released):
    for name in upgrade.template_files():
        assert not name.exists() or name.read_text() == upgrade.released_text(name)
    replace_in(
        "dvc.yaml", "\nplots:", "  mine:  # my own stage\n    cmd: echo mine\n    deps: [models/flowiid-demo]\n\nplots:"
    )
    replace_in("pipelines/lite.yaml", "steps: 14000", "steps: 28000  # longer")
    replace_in("benchmarks/protocols/mit-grosse.yaml", "window: 20", "window: 10")
    before = contents(".")
    with pytest.raises(FlowIIDError, match="Type `flowiid upgrade`"):
        command("run")
    assert contents(".") == before
    command("upgrade")
    assert "# my own stage" in Path("dvc.yaml").read_text()
    assert "steps: 28000  # longer" in Path("pipelines/lite.yaml").read_text()
    assert read_yaml(Path("pipelines/lite.yaml"))["model"]["architecture"] == "lite"
    ran = re.findall(r"Running stage '(.+)'", shell("flowiid", "run").stdout)
    assert set(ran) == {"check", "bench@holdout", "report", "track", "mine"}
    after = contents(".")
    for name in before:
        if name.startswith(("models/", "data/shards/", "data/renders/", "benchmarks/protocols/mit-grosse")):
            assert name.endswith(".flowiid") or after[name] == before[name], name
    assert after["params.yaml"].splitlines()[1:] == [*before["params.yaml"].splitlines()[1:], b"own_models: {}"]
    require_unedited(Path())
    figures = [json.loads(files["reports/metrics.json"])["holdout"]["flowiid-demo"] for files in (before, after)]
    assert figures[1] == pytest.approx(figures[0], rel=1e-4)
    replace_in("params.yaml", "floor: 0.02", "floor: 0.03")
    assert certain_to_run() == {"configure@flowiid-demo"}


def test_what_was_out_of_date_stays_so_through_an_interrupted_upgrade(released, monkeypatch):
    replace_in("params.yaml", "flow_weight: 0.3", "flow_weight: 0.2")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(upgrade, "_take_over", lambda *_: 1 / 0)
        command("upgrade")
    with pytest.raises(FlowIIDError, match="interrupted"):
        command("run")
    command("upgrade")
    assert {stage for stage in certain_to_run() if stage.startswith(("render", "convert", "vae", "flow"))} == {
        "flow@flowiid-demo"
    }


def test_an_edited_output_stops_the_upgrade_before_anything_changes(released):
    Path("models/vae/notes.txt").write_text("mine")
    pipeline = Path("dvc.yaml").read_text()
    with pytest.raises(FlowIIDError, match=r"models/vae is not as dvc\.lock records it"):
        command("upgrade")
    assert Path("dvc.yaml").read_text() == pipeline


def test_a_folder_keeps_the_splits_that_it_had(released):
    """Release 0.1.0 passed over a folder that held everything, and took the innermost folder for the scene."""

    def add(name):
        for role in ("", "_albedo"):
            write_image(released / f"raw/{name}{role}.npy", np.ones((4, 4, 3), np.float32))

    for room in range(40):
        add(f"batch1/room{room}/view0")
    replace_in("params.yaml", "benchmarks:\n", "benchmarks:\n  mine: {protocol: holdout, data: mine}\n")
    Path("paths.local.yaml").write_text(f"data: {{mine: {released / 'raw'}}}")
    command("upgrade")
    add("batch2/room0/view0")
    add("batch1/room7/view1")
    splits = {frame.key: frame.split for frame in list_frames(source_of("folder", "mine"), released / "raw")}
    for room in range(40):
        assert splits[f"room{room}/view0"] == {0: "val", 1: "test"}.get(zlib.crc32(b"room%d" % room) % 10, "train")
    assert splits["room7/view1"] == splits["room7/view0"]


def test_merging_keeps_both_sides_changes_and_names_a_conflict():
    base = "cmd: a b\ndeps: [x, y]\nsize: 1\nold: 1\nkept: 1"
    mine = "cmd: time a b\ndeps: [x, y, mine]\nsize: 2\nold: 1\nkept: 5"
    new = "cmd: c\ndeps: [x, z]\nsize: 3\nadded: 1\nkept: 1"
    text, conflicts = merge_yaml(base, mine, new, "file")
    assert parse_yaml(text, "") == {"cmd": "time c", "deps": ["z", "x", "mine"], "size": 2, "kept": 5, "added": 1}
    assert conflicts == ["size"]
    assert merge_yaml(base, text, new, "file")[0] == text
