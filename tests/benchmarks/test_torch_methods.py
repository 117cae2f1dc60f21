"""Anybody's torch module and state dict."""

import argparse
import collections
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import figure, leaderboard, replace_in, shell
from helpers import flowiid as command
from safetensors.torch import save_file

import flowiid
from flowiid import FlowIIDError
from flowiid.benchmarks import reading
from flowiid.benchmarks.methods import forward
from flowiid.benchmarks.methods.series import members
from flowiid.common.tracking import connect
from flowiid.imaging.io import write_image

NETWORK = """
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, gain=1.0):
        super().__init__()
        self.body, self.drop, self.gain = nn.Conv2d(3, 3, 1, bias=False), nn.Dropout(), gain

    def forward(self, image):
        assert image.shape[2] % 32 == image.shape[3] % 32 == 0
        open("calls", "a").write(".")
        return self.gain * self.drop(self.body(image)), torch.ones_like(image[:, :1])
"""
ALBEDO = np.random.default_rng(0).uniform(0.1, 0.9, (5, 4, 3)).repeat(7, 0).repeat(5, 1).astype(np.float32)
POWER = np.mean(ALBEDO.astype(float) ** 2)


class Settings(dict):
    """As Lightning's AttributeDict."""


def weights(factor, prefix=""):
    """Under these the albedo is the image times `factor`, and so its error is (factor − 1)² × POWER."""
    return {f"{prefix}body.weight": factor * torch.eye(3)[..., None, None]}


@pytest.fixture(autouse=True)
def _files(_in_scratch_folder):
    for name in ("a", "a_albedo"):
        write_image(Path(f"raw/test/{name}.npy"), ALBEDO)
    Path("plain.yaml").write_text("name: plain\nmetrics: {mse: {definition: plain_mse}}")
    Path("net.py").write_text(NETWORK)
    Path("calls").touch()


def bench(method, out=None):
    return flowiid.bench("plain.yaml", "raw", {"m": method}, out)


def factor_of(method, out=None, row="m"):
    return pytest.approx(1 + (figure(bench(method, out), row, metric="mse") / POWER) ** 0.5, rel=1e-5)


LIGHTNING = {
    "epoch": 3,
    "state_dict": weights(2, "model.") | {"loss.vgg.weight": torch.ones(1)},
    "optimizer_states": [{"state": {0: {"exp_avg": torch.ones(3)}}}],
    "hyper_parameters": Settings(args=argparse.Namespace(lr=np.float64(0.1), out=Path("x")), mean=np.ones(3)),
    "callbacks": collections.defaultdict(list, best=collections.deque([1, 2])),
}


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("w.pt", weights(2)),
        ("w.safetensors", weights(2)),
        ("w.pth", weights(2, "module.")),
        ("w.pth", {"model": weights(2, "module._orig_mod."), "step": 7}),
        ("w.ckpt", LIGHTNING),
        ("old.pth", LIGHTNING),
        ("averaged.pt", weights(2, "module.") | {"n_averaged": torch.tensor(9)}),
    ],
)
def test_weights_as_trainers_wrap_them(name, stored):
    (save_file if "safe" in name else partial(torch.save, _use_new_zipfile_serialization="old" not in name))(
        stored, name
    )
    assert factor_of(f"torch:net:Net@{name}") == 2


def test_weights_that_do_not_fit_or_are_ambiguous_are_named():
    for stored, message in (
        ({"other.weight": torch.ones(1)}, r"lacks body\.weight and also has other\.weight"),
        (weights(2) | {"deeper.weight": torch.ones(1)}, r"also has deeper\.weight"),
        ({"body.weight": torch.ones(4, 3, 1, 1)}, "size mismatch"),
        (torch.nn.Conv2d(3, 3, 1), "and not the network itself"),
        ({"model": weights(2), "ema": weights(3)}, "several sets of weights: ema, model"),
    ):
        torch.save(stored, "w.pt")
        with pytest.raises(FlowIIDError, match=message):
            bench("torch:net:Net@w.pt")
    Path("m.yaml").write_text("method: torch:net:Net@w.pt\nweights_key: ema")
    assert factor_of("m.yaml") == 3


def test_no_code_of_a_checkpoint_is_run():
    class Trap:
        def __init__(self, *call):
            self.call = call

        def __reduce__(self):
            return self.call

    torch.save({"model": weights(2), "trap": Trap(subprocess.call, (["mkdir", "ran"],))}, "w.pt")
    assert factor_of("torch:net:Net@w.pt") == 2
    torch.save({"model": weights(2), "trap": Trap(os.mkdir, ("ran",))}, "w.pt")
    with pytest.raises(FlowIIDError, match="never run"):
        bench("torch:net:Net@w.pt")
    assert not Path("ran").exists()


def test_a_method_file_among_predictions_runs_no_code():
    write_image(Path("theirs/a_albedo.npy"), ALBEDO)
    Path("theirs/method.yaml").write_text("method: 'cmd:mkdir ran {inputs} {outputs}'")
    with pytest.raises(FlowIIDError, match="method is not a known setting"):
        bench("theirs")
    assert not list(Path().rglob("ran"))


def test_nothing_is_stale_and_nothing_runs_twice():
    torch.save(weights(2), "w.pt")
    Path("m.yaml").write_text("method: torch:net:Net@w.pt\narguments: {gain: 1}\ndisplay_name: Ours")
    assert factor_of("m.yaml", "out") == 2
    replace_in("m.yaml", "Ours", "Ours (λ=1)\ncitation: Us et al.")
    replace_in("net.py", "class Net", "# A comment.\nclass Net")
    assert list(leaderboard(bench("m.yaml", "out"), "plain").index) == ["Ours (λ=1)"]
    assert "Us et al." in Path("site/index.html").read_text()
    assert Path("calls").read_text() == "."
    script = "import flowiid, sys; flowiid.bench('plain.yaml', 'raw', 'm=m.yaml', 'out'); print('torch' in sys.modules)"
    assert shell(sys.executable, "-c", script).stdout == "False\n"

    torch.save(weights(3), "w.pt")
    assert factor_of("m.yaml", "out") == 3
    replace_in("m.yaml", "gain: 1", "gain: 2")
    assert factor_of("m.yaml", "out") == 6
    replace_in("net.py", "self.gain *", "0.25 * self.gain *")
    assert factor_of("m.yaml", "out") == 1.5


@pytest.mark.parametrize(
    ("lines", "file"),
    [
        ("import importlib; GAIN = importlib.import_module('par' + 'ts').GAIN", "parts.py"),
        ("import sys; sys.path.insert(0, 'vendor'); from parts import GAIN", "vendor/parts.py"),
        ("import package.sub; GAIN = package.GAIN", "package/__init__.py"),
        ("GAIN = float(open('gain.cfg').read().split()[-1])", "gain.cfg"),
    ],
)
def test_whatever_a_module_imports_or_reads_counts(lines, file):
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).with_name("sub.py").touch()
    Path("net.py").write_text(lines + NETWORK.replace("gain=1.0", "gain=GAIN"))
    torch.save(weights(1), "w.pt")
    for gain in (2, 3):
        Path(file).write_text(f"GAIN = {gain}")
        assert factor_of("torch:net:Net@w.pt", "out") == gain


def test_what_a_module_imports_late_is_its_own():
    torch.save(weights(1), "w.pt")
    for gain, statement in ((2, "from parts"), (3, "from parts"), (4, "from .parts")):
        Path(f"rival{gain}").mkdir()
        Path(f"rival{gain}/parts.py").write_text(f"GAIN = {gain}")
        Path(f"rival{gain}/net.py").write_text(
            NETWORK.replace("return self.gain", f"{statement} import GAIN\n        return GAIN")
        )
        assert factor_of(f"torch:rival{gain}/net.py:Net@w.pt") == gain


@pytest.mark.parametrize(
    ("returned", "batches"), [("2 * image", [1, 5, 1, 1]), ("image / image.max()", [1, 5, 1, *[1] * 5])]
)
def test_batches_are_used_unless_the_module_mixes_their_images(monkeypatch, returned, batches):
    for index in range(5):
        for role in ("", "_albedo"):
            write_image(Path(f"raw/test/b{index}{role}.npy"), ALBEDO / (5 - index))
    sizes = []

    class Net(torch.nn.Module):
        def forward(self, image):
            sizes.append(len(image))
            return {"albedo": eval(returned)}

    single = bench(Net()).scores
    sizes.clear()
    monkeypatch.setattr(forward, "BATCHING_DEVICES", {"cpu"})
    assert bench(Net()).scores.equals(single)
    assert sizes == batches


def test_two_rivals_may_each_have_a_module_of_one_name():
    for rival, gain in (("first", "2.0"), ("second", "3.0")):
        Path(rival).mkdir()
        Path(rival, "net.py").write_text(
            NETWORK.replace("gain=1.0", "gain=GAIN").replace("import nn", "import nn\nfrom parts import GAIN")
        )
        Path(rival, "parts.py").write_text(f"GAIN = {gain}")
        Path(rival, "m.yaml").write_text("method: torch:net:Net@w.pt")
        torch.save(weights(1), f"{rival}/w.pt")
    assert [factor_of("first/m.yaml"), factor_of("torch:second/net.py:Net@second/w.pt")] == [2, 3]


@pytest.mark.parametrize(
    ("returned", "outputs"),
    [
        ("{'albedo': albedo}", "[]"),
        ("{'R': albedo, 'features': [0]}", "{albedo: R}"),
        ("[0, image, albedo]", "{albedo: 2}"),
        ("(image[:, :1], albedo)", "[shading, albedo]"),
        ("torch.cat([image[:, :1], albedo], 1)", "[shading, albedo]"),
        ("albedo.half()", "albedo"),
        ("torch.full_like(image[:, 0], 0.5)", "shading"),
    ],
)
def test_outputs_say_where_each_component_is(returned, outputs):
    Path("net.py").write_text(NETWORK.rpartition("return")[0] + f"albedo = self.body(image); return {returned}")
    torch.save(weights(2), "w.pt")
    Path("m.yaml").write_text(f"method: torch:net:Net@w.pt\noutputs: {outputs}")
    assert figure(bench("m.yaml"), "m", metric="mse") == pytest.approx(POWER, rel=1e-3)


def test_a_class_may_declare_and_a_module_in_training_is_left_as_it_was():
    replace_in("net.py", "class Net", "import flowiid\n@flowiid.declare(finetuned=True)\nclass Net")
    torch.save(weights(2), "w.pt")
    declaration = bench("torch:net:Net@w.pt").record.methods["m"].declaration
    assert (declaration.finetuned, declaration.parameters) == (True, 9)

    exec(NETWORK, names := {})
    (network := names["Net"]()).load_state_dict(weights(2))
    state = torch.get_rng_state()
    assert factor_of(network, "out") == 2
    assert network.drop.training
    assert torch.equal(torch.get_rng_state(), state)
    network.load_state_dict(weights(3))
    assert factor_of(torch.nn.DataParallel(network), "out") == 3


def test_a_pattern_gives_rows_and_curves_from_one_reading(monkeypatch):
    Path("ckpt").mkdir()
    for step in (1, 2, 10):
        torch.save(weights(1 + 1 / step), f"ckpt/ep{step}.pt")
    Path("ckpt/ep_cut.pt").write_bytes(Path("ckpt/ep1.pt").read_bytes()[:-99])
    read, keys = reading.read_frame, []
    monkeypatch.setattr(reading, "read_frame", lambda source, frame: keys.append(frame.key) or read(source, frame))
    with pytest.raises(FlowIIDError, match=r"m@ep_cut: .*is damaged"):
        command("bench", "plain.yaml", "--data", "raw", "--method", "m=torch:net:Net@ckpt/ep*.pt", "--out", "out")
    assert keys == ["a"]
    assert list(flowiid.load_results("out").table.index) == ["m@ep10", "m@ep2", "m@ep1"]

    for _ in range(2):
        flowiid.report("out", "site", mlflow=True)
    assert "steps-plain.svg" in Path("site/index.html").read_text()
    client, experiment = connect("flowiid-benchmarks")
    (run,) = client.search_runs([experiment], "tags.series = 'm'")
    curve = {point.step: point.value for point in client.get_metric_history(run.info.run_id, "albedo_mse")}
    assert curve == pytest.approx({step: POWER / step**2 for step in (1, 2, 10)}, rel=1e-4)


@pytest.mark.parametrize(
    ("names", "steps"),
    [
        (["epoch=0-step=50.ckpt", "epoch=0-step=100.ckpt", "last.ckpt"], [50, 100, None]),
        (["epoch=2-loss=0.31.ckpt", "epoch=10-loss=0.25.ckpt"], [2, 10]),
        (["unet-01-0.0931.pt", "unet-02-0.0412.pt"], [1, 2]),
        (["ckpt_500.pt", "ckpt_1k.pt"], [500, 1000]),
        (["step=100-v1.ckpt", "step=100.ckpt", "step=200.ckpt"], [100, 100, 200]),
        (["unet64_0005.pt", "unet64_0010.pt"], [5, 10]),
        (["checkpoint-5/model.safetensors", "checkpoint-10/model.safetensors"], [5, 10]),
    ],
)
def test_steps_are_read_from_names(names, steps):
    for name in names:
        Path("ckpt", name).parent.mkdir(parents=True, exist_ok=True)
        Path("ckpt", name).touch()
    assert [(m.path, m.step) for m in members("ckpt/**/*.*", Path())] == [
        (f"ckpt/{name}", step) for name, step in zip(names, steps, strict=True)
    ]


def test_training_shards_reveal_a_leak(shards, renders):
    torch.save(weights(1), "w.pt")
    Path("m.yaml").write_text(f"method: torch:net:Net@w.pt\ntraining_shards: {shards}")
    Path("val.yaml").write_text("name: val\nsamples: {split: val}\nmetrics: {mse: {definition: mse}}")
    seen = [
        flowiid.bench(name, renders, "m=m.yaml").record.methods["m"].seen_test_scenes
        for name in ("plain.yaml", "val.yaml")
    ]
    assert list(map(len, seen)) == [0, 2]


def test_decompose_takes_any_method():
    torch.save(weights(2), "w.pt")
    np.testing.assert_allclose(flowiid.decompose(ALBEDO, "torch:net:Net@w.pt").albedo, 2 * ALBEDO, rtol=1e-6)
    assert flowiid.decompose(ALBEDO, lambda image, mask: {"residual": image}).residual is not None
    command("decompose", "raw/test/a.npy", "--model", "torch:net:Net@w.pt", "--format", "npy", "--out", "mine")
    assert factor_of("mine") == 2
    with pytest.raises(FlowIIDError, match="not this model's work"):
        command("decompose", "raw/test/a.npy", "--model", "retinex-color", "--out", "mine")
