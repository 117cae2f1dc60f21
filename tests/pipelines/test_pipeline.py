"""The real DVC pipeline at a tiny size. The tests share one workspace, and each leaves it as it found it."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from helpers import commit_all, contents, flowiid, replace_in, shell

from flowiid import FlowIIDError
from flowiid.common.resources import PACKAGE, TEMPLATE, VERSION
from flowiid.common.tracking import connect
from flowiid.models.checkpoint import Checkpoint
from flowiid.pipelines.profiles import load_profile, merged, params_text
from flowiid.pipelines.release import release_of
from flowiid.pipelines.workspace import forecast_pipeline

JOINING = {"check", "mix", "collect"}


def ran(done):
    return set(re.findall(r"Running stage '(.+)'", done.stdout)) - JOINING


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("dvc") / "my lab é"
    flowiid("init", root, "--profile", "tiny")
    shell("git", "config", "user.name", "T", cwd=root)
    shell("git", "config", "user.email", "t@example.com", cwd=root)
    commit_all(root)
    done = shell("flowiid", "run", cwd=root)
    assert "verify-render@rendered" in ran(done)
    commit_all(root)
    return root


@pytest.fixture
def workspace(built, monkeypatch):
    monkeypatch.chdir(built)
    yield built
    shell("git", "reset", "--hard")
    shell("git", "clean", "-fd")
    Path("paths.local.yaml").unlink(missing_ok=True)
    shell("dvc", "checkout", "--force")


def test_a_second_run_only_checks_and_mlflow_has_each_method_once(workspace):
    assert re.findall(r"Running stage '(.+)'", shell("dvc", "repro").stdout) == ["check"]
    assert shell("git", "status", "--porcelain").stdout == ""
    flowiid("stage", "track")
    client, experiment = connect("flowiid-benchmarks")
    runs = {run.info.run_name: run for run in client.search_runs([experiment])}
    assert len(client.search_runs([experiment])) == len(runs) == 4
    ours = runs["holdout: flowiid-demo"].data
    assert (
        ours.metrics["albedo_lmse"]
        == json.loads(Path("reports/metrics.json").read_text())["holdout"]["flowiid-demo"]["albedo_lmse"]
    )
    assert ours.tags["mlflow.source.git.commit"] == shell("git", "rev-parse", "HEAD~").stdout.strip()
    assert ours.tags["checkpoint_hash"] == Checkpoint.open("models/flowiid-demo").weights_digest()
    trained = client.search_runs([connect("flowiid-training")[1]], "attributes.run_name = 'flowiid-demo'")
    assert ours.tags["checkpoint_hash"] in {run.data.tags["checkpoint_hash"] for run in trained}
    assert "site/index.html" in [file.path for file in client.list_artifacts(runs["leaderboard"].info.run_id, "site")]


def test_a_comment_a_launcher_and_a_floor_retrain_nothing_as_the_dry_run_says(workspace, tmp_path):
    package = shutil.copytree(PACKAGE, tmp_path / "src/flowiid")
    shutil.copytree(TEMPLATE / "benchmarks", tmp_path / "benchmarks")
    replace_in(package / "imaging/color.py", "def decode(", "# A comment.\ndef decode(")
    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    replace_in("params.yaml", "launcher: ''", "launcher: 'false'")
    assert forecast_pipeline(None, [], False) == []
    replace_in("params.yaml", "floor: 0.02", "floor: 0.6")
    before = contents("stamps"), contents("models/_trained"), json.loads(Path("reports/metrics.json").read_text())
    dry = shell("flowiid", "run", "--dry", env=environment).stdout
    assert re.findall(r"(\S+) +yes +(.*\S)", dry) == [("configure@flowiid-demo", "inference.floor: 0.02 → 0.6")]
    assert re.findall(r"(\S+) +perhaps", dry) == ["collect", "bench@holdout", "report", "track"]
    assert contents("stamps") == before[0]
    done = shell("dvc", "repro", "bench@holdout", env=environment)
    assert ran(done) == {"configure@flowiid-demo", "bench@holdout"}
    assert "Reused the scores of flowiid-lite, constant-shading" in done.stderr
    assert Checkpoint.open("models/flowiid-demo").info.inference.floor == 0.6
    assert contents("models/_trained") == before[1]
    with pytest.raises(FlowIIDError, match="This failed: false flowiid stage vae vae"):
        flowiid("stage", "vae", "vae")


def test_an_experiment_retrains_the_flow_alone_and_can_be_compared(workspace):
    """With the checkout's own .gitignore, since the checkout is a workspace too."""
    shutil.copy(TEMPLATE / ".gitignore", ".")
    assert shell("git", "check-ignore", "--no-index", "dvc.lock", "data/README.md", check=False).stdout == ""
    assert ran(shell("dvc", "exp", "run", "-S", "flow.steps=6", "-S", "launcher=env")) == {
        "flow@flowiid-demo",
        "configure@flowiid-demo",
        "bench@holdout",
        "report",
        "track",
    }
    changes = json.loads(shell("dvc", "metrics", "diff", "--json").stdout)["reports/metrics.json"]
    assert {name.split(".")[1] for name in changes} == {"flowiid-demo"}
    verdicts = shell("flowiid", "compare", "--revisions", "HEAD").stdout
    assert "constant-shading: the same on every scene" in verdicts
    assert "not significant" in verdicts
    with pytest.raises(FlowIIDError, match="was edited"):
        flowiid("run", "--profile", "demo")


@pytest.mark.parametrize(("file", "message"), [("notes.txt", "is your own"), ("config.json", "has been edited")])
def test_a_note_or_an_edit_in_an_output_stops_the_run(workspace, file, message):
    (path := Path("models/flowiid-demo", file)).write_text("mine")
    with pytest.raises(FlowIIDError, match=f"{file} {message}"):
        flowiid("run")
    assert message in shell("dvc", "repro", "configure@flowiid-demo", check=False).stderr
    assert path.read_text() == "mine"


def test_a_fresh_clone_pulls_the_same_table_and_reruns_nothing(workspace, tmp_path):
    shell("dvc", "remote", "add", "--local", "store", tmp_path / "remote")
    shell("dvc", "push", "-r", "store")
    shell("git", "clone", ".", clone := tmp_path / "clone")
    shell("dvc", "remote", "add", "--default", "store", tmp_path / "remote", cwd=clone)
    shell("dvc", "pull", cwd=clone)
    assert contents(clone / "reports") == contents("reports")
    assert ran(shell("dvc", "repro", cwd=clone)) == set()


def test_to_mit_through_a_failure_and_back(workspace, mit_copy):
    Path("pipelines/tiny-mit.yaml").write_text(
        "extends: tiny\nsources: {mit: {kind: mit, max_rejected: 0}}\n"
        "finetunes: {tuned: {base: flowiid-demo, source: mit}}\n"
        "benchmarks: {mit-barron: {protocol: mit-barron, data: mit}}"
    )
    with pytest.raises(FlowIIDError, match="--data mit=PATH"):
        flowiid("run", "--profile", "tiny-mit")
    done = shell("flowiid", "run", "--profile", "tiny-mit", "--data", f"mit={mit_copy}")
    assert not any(stage.startswith(("vae", "flow")) for stage in ran(done))
    assert "tuned" in Path("reports/site/tables/mit-barron.csv").read_text()
    assert str(mit_copy) not in Path("dvc.lock").read_text()
    before = contents("reports"), contents("data/shards")
    os.truncate(mit_copy / "data/apple/light03.png", 1000)
    failed = shell("flowiid", "run", check=False)
    assert failed.returncode == 1
    assert "apple/light03.png is damaged" in failed.stderr
    assert (contents("reports"), contents("data/shards")) == before
    assert ran(shell("flowiid", "run", "--profile", "tiny")) <= {"report", "track"}
    assert "mit-barron" not in Path("reports/site/index.html").read_text() + Path("reports/metrics.json").read_text()


def test_the_committed_params_are_the_demos_and_every_profile_loads():
    assert (TEMPLATE / "params.yaml").read_text() == params_text(load_profile("demo", TEMPLATE), "demo")
    assert all(load_profile(path.stem, TEMPLATE).benchmarks for path in (TEMPLATE / "pipelines").glob("*.yaml"))
    assert merged({"a": {"b": 1, "c": 1}, "d": {"e": 1}}, {"a": {"b": "drop"}, "d": {}}) == {"a": {"c": 1}, "d": {}}
    assert set(load_profile("paper", TEMPLATE, available=["hypersim", "mid"]).mix) == {"hypersim", "mid"}


def test_the_checkout_is_a_current_workspace_with_its_five_folders():
    assert release_of(TEMPLATE) == VERSION
    assert all(any((TEMPLATE / name).iterdir()) for name in ("data", "models", "reports", "pipelines", "benchmarks"))
