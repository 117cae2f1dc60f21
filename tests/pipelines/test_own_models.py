"""examples/own-network, at a tiny size."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT, commit_all, flowiid, replace_in, shell

from flowiid import FlowIIDError
from flowiid.common.tracking import connect
from flowiid.pipelines.profiles import load_profile, with_changes
from flowiid.pipelines.stamps import stamp_texts


@pytest.fixture(autouse=True)
def _example(_in_scratch_folder):
    shutil.copytree(ROOT / "examples/own-network", ".", dirs_exist_ok=True)
    replace_in("unet.yaml", "rooms: 120, objects: 120, size: 128", "rooms: 3, objects: 3, size: 32, cycle: 3")
    replace_in("unet.yaml", "epochs: 40, learning_rate: 0.002, width: 16", "epochs: 2, learning_rate: 0.002, width: 2")
    flowiid("init", ".", "--profile", "unet.yaml")


def test_from_init_to_a_leaderboard_and_a_sweep(mit):
    assert sum(len(path.read_text().splitlines()) for path in (ROOT / "examples/own-network").glob("*.*")) < 100
    replace_in("params.yaml", "- retinex-color\n", "")
    with Path("train.py").open("a") as script:
        script.write("import os; os.symlink(f'{out}/ep2.pt', f'{out}/last.pt')\n")
    shell("flowiid", "run", "--data", f"mit={mit}")
    table = pd.read_csv("reports/site/tables/mit-barron.csv", index_col="Method")
    assert set(table["Rank"].dropna().index) == {"unet@ep1", "unet@ep2", "flowiid-lite", "constant-shading"}
    assert Path("models/unet/last.pt").read_bytes() == Path("models/unet/ep2.pt").read_bytes()
    assert Path("reports/site/steps-mit-barron.svg").exists()

    for setting in ("user.name=T", "user.email=t@example.com"):
        shell("git", "config", *setting.split("="))
    commit_all()
    ran = re.findall(r"Running stage '(.+)'", shell("dvc", "exp", "run", "-S", "own_models.unet.params.width=3").stdout)
    assert ran == ["check", "own@unet", "collect", "bench@mit-barron", "report", "track"]
    changes = json.loads(shell("dvc", "metrics", "diff", "--json").stdout)["reports/metrics.json"]
    assert {name.split(".")[1] for name in changes} == {"unet@ep1", "unet@ep2"}
    for name, row in (("flowiid-training", "unet"), ("flowiid-benchmarks", "mit-barron: unet@ep2")):
        client, experiment = connect(name)
        runs = client.search_runs([experiment], f"attributes.run_name = '{row}'")
        assert sorted(run.data.params["params.width"] for run in runs) == ["2", "3"]


def stamps(mit, *changes):
    texts = stamp_texts(with_changes(load_profile("unet.yaml", Path()), changes), {"mit": mit})
    return {path.relative_to("stamps").with_suffix("").as_posix(): text for path, text in texts.items()}


def differing(before, after):
    return {name for name in after if before.get(name) != after[name]}


def test_its_code_and_parameters_are_its_dependencies(mit):
    before = stamps(mit)
    replace_in("unet.py", "class UNet", "# A comment.\nclass UNet")
    assert differing(before, stamps(mit)) == set()
    assert differing(before, stamps(mit, "own_models.unet.declare.citation=Us")) == {"bench/mit-barron"}
    replace_in("train.py", "batch_size=8", "batch_size=4")
    assert differing(before, after := stamps(mit)) == {"own/unet"}
    replace_in("unet.py", "0.03", "0.04")
    assert differing(after, stamps(mit)) == {"own/unet", "bench/mit-barron"}


def test_methods_and_models_can_differ_by_benchmark(mit):
    other = "benchmarks.other={protocol: mit-grosse, data: mit, methods: [weiss], models: []}"
    found = stamps(mit, other)
    assert list(json.loads(found["bench/other"])["methods"]) == ["weiss"]
    assert differing(found, stamps(mit, other, "methods=[chromaticity]")) == {"bench/mit-barron"}


def test_a_benchmark_can_name_its_datas_kind(mit):
    lights = "benchmarks.lights={protocol: light-variation, data: mit, source: mit}"
    assert json.loads(stamps(mit, lights)["bench/lights"])["traits"][0] == "mit"


def test_mistakes_are_found_before_training(mit):
    for change, message in {
        "own_models.unet.train=python train.py {out} {lr}": r"uses \{lr\}",
        "own_models.unet.method=torch:unet:UNet@last.pt": r"need \{out\}",
        "own_models.unet.method=torch:unett:UNet@{out}/a.pt": "no module named unett",
        "own_models.unet.declare.free_scael=true": "did you mean free_scale",
        "own_models.unet.code=[gone.py]": r"gone\.py, which does not exist",
    }.items():
        with pytest.raises(FlowIIDError, match=message):
            stamps(mit, change)
