"""Any program as a method."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import figure, replace_in

import flowiid
from flowiid import FlowIIDError
from flowiid.benchmarks.methods.declaration import Declaration, layouts
from flowiid.common.shell import command_files, run_command
from flowiid.imaging.io import write_image

ALBEDO = np.random.default_rng(0).uniform(0.1, 0.9, (5, 4, 3)).repeat(7, 0).repeat(5, 1).astype(np.float32)
NAMES = "$(mkdir ran); a.b", "room/view 1"
# As published scripts are: one folder deep, names cut at the first dot, and sides that must be multiples.
RIVAL = """
import sys, pathlib, cv2, numpy as np
print("rival says hello")
open("calls", "a").write(".")
for path in pathlib.Path(sys.argv[1]).iterdir():
    image = cv2.imread(str(path))[..., ::-1] / 255
    assert image.shape[0] % 16 == 0
    linear = np.where(image <= 0.04045, image / 12.92, ((image + 0.055) / 1.055) ** 2.4)
    np.save(f"{sys.argv[2]}/{path.name.split('.')[0]}_r.npy", linear)
    np.save(f"{sys.argv[2]}/{path.name.split('.')[0]}_s.npy", np.ones_like(linear))
"""


@pytest.fixture(autouse=True)
def _files(_in_scratch_folder):
    for index, name in enumerate(NAMES):
        for role in ("", "_albedo"):
            write_image(Path(f"raw/test/{name}{role}.npy"), ALBEDO / (1 + index))
    Path("plain.yaml").write_text("name: plain\nmetrics: {mse: {definition: plain_mse}}")
    Path("rival").mkdir()
    Path("rival/infer.py").write_text(RIVAL)
    Path("rival/m.yaml").write_text(
        "method: cmd:python infer.py {images} {outputs}\nlayout: crefnet\nfree_scale: false\nside_multiple: 16\n"
        "version: 1"
    )


def error(method, out="my results"):
    return figure(flowiid.bench("plain.yaml", "raw", {"m": method}, out), "m", metric="mse")


def test_a_rival_runs_once_on_the_form_that_it_wants(capsys):
    assert error("rival/m.yaml") < 1e-5  # what 8 bits lose
    assert "rival says hello" in capsys.readouterr().err
    error("rival/m.yaml")
    assert Path("rival/calls").read_text() == "."
    assert not list(Path().rglob("ran")) + list(Path().glob("my results/runs"))
    assert '"seconds"' in next(Path("my results").rglob("timing.json")).read_text()
    replace_in("rival/infer.py", "linear)\n", "0 * linear)\n")
    assert error("rival/m.yaml") == pytest.approx(np.mean(ALBEDO**2) * 1.25 / 2, rel=1e-5)


def test_inputs_are_as_the_inputs_command_writes_them_and_an_unversioned_command_always_runs():
    Path("copy.yaml").write_text(
        "method: >\n  cmd:test -f {inputs}/inputs.json &&\n"
        "  cp -r \"{inputs}/.\" '{outputs}/{where}' && printf . >> calls\n"
        "outputs: {albedo: 'albedo/{name}.exr'}\narguments: {where: albedo}"
    )
    assert error("copy.yaml") == error("copy.yaml") == 0
    assert Path("calls").read_text() == ".."


def test_files_that_cannot_be_read_are_kept_and_read_again_without_a_run():
    replace_in("rival/m.yaml", "version", "outputs: {albedo: '{name}_alb.npy'}\nversion")
    with pytest.raises(
        FlowIIDError, match=r"(?s)lacks 00000-mkdir-ran-a-b_alb\.npy.*It holds 00000.*stays in my results"
    ):
        error("rival/m.yaml")
    replace_in("rival/m.yaml", "_alb", "_r")
    assert error("rival/m.yaml") < 1e-5
    assert Path("rival/calls").read_text() == "."


def test_a_failure_shows_its_last_lines():
    with pytest.raises(FlowIIDError, match=r"(?s)status 3.*\n  999\n  out of memory$") as caught:
        error("cmd:seq 999; echo out of memory >&2; exit 3 # {inputs} {outputs}")
    assert "900" not in str(caught.value)
    with pytest.raises(FlowIIDError, match=r"needs \{outputs\}"):
        error("cmd:true {inputs}")


def test_ctrl_c_stops_the_program_and_its_children():
    method = "m=cmd:(trap '' INT; sleep 999) & echo $! > pid; wait # {inputs} {outputs}"
    arguments = "flowiid", "bench", "plain.yaml", "--data", "raw", "--method", method, "--out", "out"
    with subprocess.Popen(
        arguments, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler)
    ) as bench:
        while bench.poll() is None and not (Path("pid").exists() and Path("pid").read_text()):
            time.sleep(0.01)
        child = psutil.Process(int(Path("pid").read_text()))
        bench.send_signal(signal.SIGINT)
    assert bench.returncode == 130
    assert not child.is_running() or child.status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("quote", ["", "'", '"'])
def test_what_is_filled_in_stays_text(quote):
    text = "a 'b\" $(mkdir ran) `x` \\ *"
    run_command(f"printf %s {quote}={{text}}{{other}}{quote} > out", {"text": [text]}, Path())
    assert Path("out").read_text() == f"={text}{{other}}"


@pytest.mark.parametrize(
    "command",
    [
        "cd rival && python infer.py",
        "python -m rival",
        "python {script}",
        "python $PWD/rival/infer.py",
        "sh -c 'python rival/infer.py'",
    ],
)
def test_a_script_is_found_however_it_is_named(command):
    Path("rival/__main__.py").write_text("from . import infer")
    before = command_files(command, {"script": "rival/infer.py"}, Path())
    replace_in("rival/infer.py", "hello", "goodbye")
    assert command_files(command, {"script": "rival/infer.py"}, Path()) != before


def test_decompose_runs_a_command_once_and_passes_over_a_bad_file():
    for name in "ab":
        write_image(Path(f"photos/{name}.png"), ALBEDO)
    Path("photos/cut.png").write_bytes(b"no")
    with pytest.raises(FlowIIDError, match="2 of 3 images"):
        flowiid.decompose("photos", "rival/m.yaml", out="seen", format="npy")
    np.testing.assert_allclose(np.load("seen/b_albedo.npy"), ALBEDO, atol=0.005)
    assert Path("rival/calls").read_text() == "."


def test_every_layout_is_a_declaration():
    assert all(Declaration.parse({"layout": name.upper()}, name).behaviour() for name in layouts())
    with pytest.raises(FlowIIDError, match="not one of: crefnet"):
        Declaration.parse({"layout": "cref"}, "m.yaml")


NESTMEYER = """
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        for index in range(5):
            setattr(self, f"conv{index}", nn.Conv2d(32 if index else 3, 32, 1))
        self.fuse_skip_layers = nn.Conv2d(160, 1, 1)

    def forward(self, x):
        skips = [(x := layer(x).relu()) for layer in list(self.children())[:5]]
        return {"albedo": self.fuse_skip_layers(torch.cat(skips, 1)).sigmoid()}
"""
# The same network without torch or flowiid.
NESTMEYER_SCRIPT = """
import importlib.util, pathlib, sys
import numpy as np
from safetensors.numpy import load_file
assert not importlib.util.find_spec("flowiid") and not importlib.util.find_spec("torch")
weights = load_file(sys.argv[1])
layer = lambda name, x: x @ weights[f"{name}.weight"][:, :, 0, 0].T + weights[f"{name}.bias"]
for path in pathlib.Path(sys.argv[2]).glob("*.npy"):
    x = image = np.load(path)
    skips = [(x := np.maximum(layer(f"conv{index}", x), 0)) for index in range(5)]
    shading = image.mean(2, keepdims=True) * (1 + np.exp(-layer("fuse_skip_layers", np.dstack(skips))))
    np.save(f"{sys.argv[3]}/{path.stem}_shading.npy", shading)
    np.save(f"{sys.argv[3]}/{path.stem}_albedo.npy", image / np.maximum(shading, 1e-12))
"""


def test_a_strangers_weights_give_their_figures_in_three_ways(shared, mit):
    import safetensors.torch
    import torch

    weights = shared / "data/nestmeyer/weights.safetensors"
    Path("nestmeyer.py").write_text(NESTMEYER)
    exec(NESTMEYER, names := {})
    (network := names["Net"]().eval()).load_state_dict(safetensors.torch.load_file(weights))
    free = {2: torch.export.Dim.DYNAMIC, 3: torch.export.Dim.DYNAMIC}
    torch.onnx.export(network, (torch.rand(1, 3, 16, 32),), "net.onnx", output_names=["y"], dynamic_shapes=(free,))
    Path("onnx.yaml").write_text("method: net.onnx\noutputs: [albedo]")

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "env"], check=True)
    (packages,) = Path("env").glob("lib/*/site-packages")
    for module in (np, safetensors):
        for folder in Path(module.__file__).parents[1].glob(f"{module.__name__}*"):
            (packages / folder.name).symlink_to(folder)
    Path("script.py").write_text(NESTMEYER_SCRIPT)
    Path("cmd.yaml").write_text(
        f"method: cmd:env/bin/python -I script.py {{weights}} {{inputs}} {{outputs}}\ninput_format: npy\n"
        f"arguments: {{weights: '{weights}'}}"
    )

    methods = {"torch": f"torch:nestmeyer:Net@{weights}", "onnx": "onnx.yaml", "cmd": "cmd.yaml"}
    result = flowiid.bench("mit-barron", mit, methods)
    for name in methods:
        figures = [figure(result, name, *which) for which in (("albedo", "mse"), ("shading", "mse"), ("both", "lmse"))]
        assert figures == pytest.approx([0.0215, 0.0181, 0.0311], abs=5e-5), name
