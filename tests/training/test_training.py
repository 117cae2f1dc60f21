import os
import socket
import subprocess
import time
from pathlib import Path

import pandas as pd
import pytest
import torch
from helpers import contents, flowiid, shell

from flowiid import FlowIIDError
from flowiid.common.tracking import connect
from flowiid.models.checkpoint import Checkpoint
from flowiid.training import losses
from flowiid.training.loop import Trainer
from flowiid.training.optimizers import orthogonalised
from flowiid.training.perceptual import VggDistance


def train(kind, shards, out, *arguments, **changes):
    settings = [word for name, value in changes.items() for word in ("--set", f"{kind}.{name}={value}")]
    return [
        "train",
        kind,
        "--profile",
        "tiny",
        "--shards",
        str(shards),
        "--out",
        str(out),
        *map(str, arguments),
        *settings,
    ]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """One MLflow database for all these tests, since making one takes seconds."""
    folder = tmp_path_factory.mktemp("workspace")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DVC_ROOT", str(folder))
        flowiid("init", folder, "--profile", "tiny")
        yield folder


@pytest.fixture(scope="module")
def vae(shards, store):
    flowiid(*train("vae", shards, store / "vae", steps=8))
    return store / "vae"


def runs(name):
    client, experiment = connect("flowiid-training")
    return client, client.search_runs([experiment], f"attributes.run_name = '{name}'")


def test_the_vae_trains_in_two_phases_and_is_tracked(vae):
    curve = pd.read_csv(vae / "curve.csv")
    assert curve["adversarial"].notna().tolist() == [False] * 6 + [True] * 2
    client, (run,) = runs("vae")
    assert run.data.params["training.steps"] == "8"
    assert run.data.tags["checkpoint_hash"] == Checkpoint.open(vae, "vae").weights_digest()
    assert len(client.get_metric_history(run.info.run_id, "kl")) == 8
    assert client.list_artifacts(run.info.run_id, "samples")


def test_a_killed_run_resumes_to_the_same_weights_in_the_same_mlflow_run(shards, vae, store, capsys):
    arguments = {
        name: train("flow", shards, name, "--vae", vae, steps=40, accumulate=2, validations=4)
        for name in ("killed", "whole")
    }
    with subprocess.Popen(["flowiid", *arguments["killed"]], env=os.environ | {"FLOWIID_SAVE_SECONDS": "0"}) as process:
        while process.poll() is None and not list(store.glob(".work/killed-*/state.pt")):
            time.sleep(0.01)
        time.sleep(0.2)
        process.kill()
    assert not Path("killed").exists()
    saved = torch.load(next(store.glob(".work/killed-*/state.pt")), weights_only=True)["step"]
    flowiid(*arguments["killed"])
    assert f"Resuming at step {saved} of 40" in capsys.readouterr().err
    flowiid(*arguments["whole"])
    assert contents("killed") == contents("whole")
    assert [run.info.status for run in runs("killed")[1]] == ["FINISHED"]


def test_changed_settings_start_afresh_and_a_bad_loss_keeps_the_last_state(shards, vae, store, monkeypatch, capsys):
    monkeypatch.setenv("FLOWIID_SAVE_SECONDS", "0")
    tensors = Trainer._tensors

    def poisoned(self, batch):
        return tensors(self, batch | {"albedo": batch["albedo"] * (float("nan") if self.step == 2 else 1)})

    with monkeypatch.context() as patch, pytest.raises(FlowIIDError, match="not finite at step 3"):
        patch.setattr(Trainer, "_tensors", poisoned)
        flowiid(*train("flow", shards, "bad", "--vae", vae))
    assert torch.load(next(store.glob(".work/bad-*/state.pt")), weights_only=True)["step"] == 2
    flowiid(*train("flow", shards, "bad", "--vae", vae, learning_rate=0.001))
    assert "Resuming" not in capsys.readouterr().err
    flowiid(*train("flow", shards, "bad", "--vae", vae))
    assert "Resuming at step 2" in capsys.readouterr().err


WATCHED = """
import os, torch
from flowiid.cli.main import main
from flowiid.training.loop import Trainer

run = Trainer.run

def watched(self, *arguments):
    first = {name: weight.detach().clone() for name, weight in self.task.named_parameters()}
    outcome = run(self, *arguments)
    torch.save([first, dict(self.task.named_parameters())], f"rank{os.environ['RANK']}.pt")
    return outcome

Trainer.run = watched
main()
"""


def test_two_processes_train_both_phases_and_end_with_equal_weights(shards, store):
    Path("watched.py").write_text(WATCHED)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = "torchrun", "--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", port, "watched.py"
    shell(*launch, *train("vae", shards, "pair", batch_size=8, accumulate=2))
    assert [run.data.params["processes"] for run in runs("pair")[1]] == ["2"]
    assert pd.read_csv("pair/curve.csv")["discriminator"].notna().any()
    (first, last), (_, other) = (torch.load(f"rank{rank}.pt", weights_only=True) for rank in range(2))
    torch.testing.assert_close(last, other, atol=0, rtol=0)
    assert not any(torch.equal(first[name], last[name]) for name in first if name.endswith("weight"))


def test_training_outlives_mlflow_and_fine_tuning_keeps_the_record(shards, store, monkeypatch, capsys):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{dead.getsockname()[1]}")
        flowiid(*train("finetune", shards, "tuned", "--model", "flowiid-lite", image_weight=1, **{"augment.crop": 64}))
    assert "MLflow cannot be reached" in capsys.readouterr().err
    before, after = (Checkpoint.open(model).info for model in ("flowiid-lite", "tuned"))
    added = set(after.training_scenes["folder"]) - set(before.training_scenes["folder"])
    assert after.finetuned
    assert len(added) == 20
    assert not added & {"room-0-00002", "object-0-00002"}  # the test split


def test_losses_ignore_masked_pixels_and_scale():
    torch.manual_seed(0)
    shading, albedo, mask = torch.rand(2, 1, 32, 32), torch.rand(2, 3, 32, 32), (torch.rand(2, 1, 32, 32) > 0.3).float()
    predicted = 3 * shading + 9 * (1 - mask)
    assert max(error.max() for error in losses.scale_invariant_errors(predicted, shading, mask)) < 1e-5
    assert losses.edge_error(predicted, shading, mask) < 1e-4
    assert losses.decomposition_error(predicted, shading, albedo, mask) < 0.015
    torch.testing.assert_close(losses.fill_masked(0.4 * mask, mask), torch.full_like(mask, 0.4))
    assert losses.kl_divergence(torch.ones(4), torch.zeros(4)) == 0.5


def test_the_vgg_distance_takes_torchvisions_layout():
    torch.manual_seed(0)
    indices = [0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28]
    weights = {f"features.{i}.weight": torch.randn(4, 4 if i else 3, 3, 3) for i in indices} | {
        f"features.{i}.bias": torch.ones(4) for i in indices
    }
    distance, (image, noise) = VggDistance(weights), torch.rand(2, 1, 1, 32, 32)
    assert distance(image, image) == 0 < distance(image, image + 0.01 * noise) < distance(image, noise)


def test_muon_evens_out_singular_values():
    values = torch.linalg.svdvals(orthogonalised(torch.randn(40, 8, generator=torch.Generator().manual_seed(0))))
    assert 0.6 < values.min() <= values.max() < 1.25
