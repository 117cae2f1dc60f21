"""A row is the method's as it is now, or it says that it is not."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import figure, leaderboard, replace_in
from helpers import flowiid as command
from safetensors.numpy import load_file, save_file

import flowiid
from flowiid import FlowIIDError
from flowiid.benchmarks.calibration import agree, probe_figures, released_calibration
from flowiid.benchmarks.protocol import load_protocol
from flowiid.models.checkpoint import BUILT_IN


def bench(renders, method, out="out"):
    return flowiid.bench("holdout", renders, {"mine": method}, out)


def test_two_callables_of_one_version_and_name_get_their_own_scores(renders, capsys):
    first, second = (flowiid.declare(version="1")(lambda image, mask, p=p: (image**p, None)) for p in (1, 0.3))
    assert figure(bench(renders, first), "mine") != figure(bench(renders, second), "mine")
    assert "Reused" not in capsys.readouterr().err
    bench(renders, second)
    assert "Reused the scores of mine" in capsys.readouterr().err


def test_an_edit_to_its_module_or_a_declared_file_is_seen(renders):
    Path("nets").mkdir()  # without an __init__.py
    Path("nets/config.py").write_text("POWER = 1.0")
    Path("power.txt").write_text("1.0")
    Path("stale_method.py").write_text(
        "import flowiid, pathlib\nfrom nets import config\n@flowiid.declare(files='power.txt')\ndef f(image, mask):\n"
        "    return image ** (1.0 * config.POWER * float(pathlib.Path('power.txt').read_text())), None"
    )
    figures = [figure(bench(renders, "python:stale_method:f"), "mine")]
    for file in ("power.txt", "stale_method.py", "nets/config.py"):
        replace_in(file, "1.0", "0.5")
        figures.append(figure(bench(renders, "python:stale_method:f"), "mine"))
    assert len(set(figures)) == 4


def test_a_failed_rerun_loses_its_rank_and_shows_its_own_traceback(renders):
    flowiid.bench("holdout", renders, {"mine": "chromaticity", "other": "constant-albedo"}, "out")

    def broken(image, mask):
        return {}["oops"]

    with pytest.raises(FlowIIDError, match=r'(?s)KeyError.*test_staleness\.py", line \d+, in broken.*\["oops"\]'):
        bench(renders, broken)
    flowiid.bench("holdout", renders, "constant-shading", "out")
    assert leaderboard("out").loc["mine", ["Rank", "Marks"]].tolist() == [0, "failed when last run"]
    with pytest.raises(FlowIIDError, match="outdated"):
        flowiid.compare("out", "mine", "other")
    assert leaderboard(bench(renders, "chromaticity"))["Rank"]["mine"] > 0


def test_rows_of_code_that_gives_other_figures_are_not_ranked_together(renders):
    flowiid.bench("holdout", renders, "chromaticity", "old", keep_predictions=False)
    record = json.loads(Path("old/result.json").read_text())
    record["methods"]["chromaticity"]["calibration"]["figure lmse"] *= 1.01
    Path("old/result.json").write_text(json.dumps(record))
    flowiid.bench("holdout", renders, "constant-albedo", "new")
    flowiid.report(["old", "new"], "site")
    assert len(list(Path("site/tables").glob("holdout*.csv"))) == 2
    with pytest.raises(FlowIIDError, match="code that gives other figures"):
        flowiid.compare("old", "chromaticity", "constant-albedo", "new")
    table = leaderboard(flowiid.bench("holdout", renders, "constant-albedo", "old"))
    assert table.loc["chromaticity", ["Rank", "Marks"]].tolist() == [0, "scored by other code"]


@pytest.mark.parametrize(
    "name", ["arap-careaga", "arap-flowiid", "arap-luo", "mit-barron", "mit-flowiid", "mit-grosse"]
)
def test_every_metric_still_gives_what_the_first_release_gave(name):
    protocol = load_protocol(name)
    released, now = released_calibration(protocol, "mit"), probe_figures(protocol)
    assert released.keys() <= now.keys()
    assert agree(released, now)


def test_a_deleted_row_jams_nothing(renders):
    result = flowiid.bench("holdout", renders, ["chromaticity", "constant-albedo"], "out")
    shutil.rmtree(result.method_folder("chromaticity"))
    assert list(leaderboard("out").index) == ["constant-albedo"]
    shutil.rmtree("out/truth")
    flowiid.bench("holdout", renders, "constant-albedo", "out")
    assert list(Path("out/truth").rglob("*.jpg"))
    assert flowiid.bench("holdout", renders, "chromaticity", "out").table.equals(result.table)


def test_a_result_that_was_not_saved_gives_a_site_with_pictures(renders):
    flowiid.report(flowiid.bench("holdout", renders, "chromaticity"), "site")
    assert list(Path("site").rglob("*-albedo.jpg"))


def test_a_compact_checkpoints_graph_is_used_only_with_its_own_weights(capsys):
    shutil.copytree(BUILT_IN["flowiid-lite"], "changed")
    image = np.random.default_rng(0).random((32, 32, 3), np.float32)
    shipped = flowiid.decompose(image, "changed").shading
    assert capsys.readouterr().err == ""
    weights = load_file("changed/model.safetensors")
    save_file({name: w * 1.1 if w.ndim == 4 else w for name, w in weights.items()}, "changed/model.safetensors")
    with_graph = flowiid.decompose(image, "changed").shading
    Path("changed/model.onnx").unlink()
    np.testing.assert_array_equal(with_graph, flowiid.decompose(image, "changed").shading)
    assert not np.allclose(with_graph, shipped, rtol=0.01)


def test_a_workspaces_protocol_comes_before_ours(renders):
    command("init", ".", "--profile", "tiny")
    replace_in("benchmarks/protocols/holdout.yaml", "window: 16", "window: 8")
    assert flowiid.bench("holdout", renders, "chromaticity").record.protocol.metrics["lmse"].options == {"window": 8}
