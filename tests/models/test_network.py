import os
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import flowiid as command

import flowiid
from flowiid import FlowIIDError
from flowiid.models.checkpoint import Checkpoint, CheckpointInfo, inference_parameters, write_checkpoint
from flowiid.models.lite.edges import integrate
from flowiid.models.lite.log_image import differences
from flowiid.models.paper.blocks import conv3, doubling_conv, halving_conv
from flowiid.models.paper.network import FlowIID
from flowiid.models.paper.vae import patch_discriminator
from flowiid.models.runtime.fast_layers import FastConv
from flowiid.models.runtime.onnx_engine import Graph
from flowiid.pipelines.profiles import load_profile


def rule_made(part, name, shape):
    shape = [int(side) for side in shape.split("x") if side]
    n = np.random.RandomState(zlib.crc32(f"{part}/{name}".encode())).standard_normal(shape)
    if name.endswith("num_batches_tracked"):
        return torch.tensor(0)
    if len(shape) > 1:
        n = n / np.sqrt(np.prod(shape[1:]))
    else:
        n = 0.5 + 0.1 * abs(n) if name.endswith("running_var") else name.endswith("weight") + 0.1 * n
    return torch.from_numpy(n.astype(np.float32))


@pytest.fixture(scope="module")
def imported(shared, tmp_path_factory):
    folder, states = tmp_path_factory.mktemp("authors"), {}
    for part, name, shape in pd.read_csv(
        shared / "reference/checkpoint-tensors.csv", dtype=str, keep_default_na=False
    ).to_numpy():
        states.setdefault(part, {})[f"_orig_mod.{name}" if part == "unet" else name] = rule_made(part, name, shape)
    torch.save(
        {"model_state_dict": states["unet"], "encoder_state_dict": states["encoder"], "loss": np.float64(1)},
        folder / "flow.pth",
    )
    torch.save({"model_state_dict": states["vae"], "losses": [np.float32(2)]}, folder / "vae.pth")
    command("model", "import", "--flow", folder / "flow.pth", "--vae", folder / "vae.pth", "--out", folder / "model")
    return folder / "model"


def test_the_papers_parameter_counts():
    params = load_profile("paper", Path())
    with torch.device("meta"):
        network, deeper = FlowIID(params.model), FlowIID(params.variant("five-blocks")[0])
        assert inference_parameters(network) == 51_712_745
        trained = [*network.parameters(), *patch_discriminator(params.model).parameters()]
        assert sum(weight.numel() for weight in trained) == 58_367_641
        assert round((inference_parameters(deeper) - 51_712_745) / 1e6, 1) == 7.6


@torch.no_grad()
def test_it_is_the_authors_network(shared, imported):
    expected = {
        name: torch.from_numpy(array) for name, array in np.load(shared / "reference/network-outputs.npz").items()
    }
    network, image, noise = Checkpoint.open(imported).network(), expected.pop("image"), expected.pop("noise")
    features = network.encoder((image + 1) / 2)
    ours = {f"feature_{number}": feature for number, feature in zip(range(3, 7), features, strict=False)}
    ours |= {
        name: network.velocity(noise, torch.tensor([t]), features)
        for name, t in (("velocity_t0", 0.0), ("velocity_t05", 0.5))
    }
    ours["decoded"] = 2 * network((image + 1) / 2, noise) - 1
    ours["latent_mean"], ours["latent_logvar"] = network.vae.encoder(image[:, :1])
    torch.testing.assert_close(ours, expected, atol=5e-5, rtol=0)


@torch.no_grad()
def test_decompose_gives_the_plain_networks_shading(imported):
    image = np.random.default_rng(0).random((256, 256, 3), np.float32)
    expected = Checkpoint.open(imported).network()(
        torch.from_numpy(image).permute(2, 0, 1)[None], torch.zeros(1, 8, 32, 32)
    )
    shading = flowiid.decompose(image, imported, noise="zero").shading
    np.testing.assert_allclose(shading[..., 0], expected[0, 0].clamp_min(0.004), atol=2e-4)


def test_pickled_code_is_never_run():
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    torch.save({"model_state_dict": Trap()}, "trap.pth")
    with pytest.raises(FlowIIDError, match="pickled code"):
        command("model", "import", "--flow", "trap.pth", "--vae", "trap.pth", "--out", "model")
    assert not Path("ran").exists()


@pytest.mark.parametrize("make", [conv3, halving_conv, doubling_conv])
@torch.no_grad()
def test_winograd_equals_the_direct_convolution(make):
    torch.manual_seed(0)
    layer = make(64, 80)
    fast = FastConv(layer)
    for size in ((8, 8), (26, 30), (50, 58), (130, 102), (2, 1500)):
        x = torch.randn(1, 64, *size)
        torch.testing.assert_close(fast(x), layer(x), atol=2e-4, rtol=0)


def test_integration_inverts_differences():
    field = torch.randn(1, 1, 24, 40, generator=torch.Generator().manual_seed(0))
    known = torch.ones_like(field)
    torch.testing.assert_close(integrate(*differences(field), known, known), field - field.mean(), atol=1e-3, rtol=0)


def test_onnx_of_the_papers_design_takes_any_size():
    config = load_profile("tiny", Path()).model.model_copy(update={"predicts": "velocity"})
    Path("model").mkdir()
    write_checkpoint(Path("model"), FlowIID(config).state_dict(), CheckpointInfo(kind="flow", model=config))
    command("model", "export", "model", "--out", "model.onnx")
    for size in ((9, 14), (100, 37)):
        image = np.random.default_rng(0).random((*size, 3), np.float32)
        np.testing.assert_allclose(
            flowiid.decompose(image, "model.onnx").shading, flowiid.decompose(image, "model").shading, atol=1e-4
        )


@torch.no_grad()
def test_the_built_in_model_is_small_and_its_graph_matches_its_weights():
    checkpoint = Checkpoint.open("flowiid-lite")
    assert checkpoint.info.parameters <= 3e6
    assert sum(path.stat().st_size for path in checkpoint.files()) <= 8e6
    assert checkpoint.info.model == load_profile("lite", Path()).model
    assert set(checkpoint.info.training_scenes) == {"folder"}
    image, noise = torch.rand(1, 3, 64, 96), torch.randn(1, 16, 4, 6)
    graph = Graph(checkpoint.folder / "model.onnx")
    np.testing.assert_allclose(graph(image.numpy(), noise.numpy()), checkpoint.network()(image, noise), rtol=5e-3)


def test_a_newer_or_damaged_checkpoint_is_named():
    Path("model").mkdir()
    Path("model/model.safetensors").write_bytes(b"damaged")
    Path("model/config.json").write_text('{"format": 3}')
    with pytest.raises(FlowIIDError, match="format 3"):
        Checkpoint.open("model")
    Path("model/config.json").write_text('{"format": 1, "kind": "flow", "model": {}}')
    with pytest.raises(FlowIIDError, match=r"model\.safetensors is damaged"):
        Checkpoint.open("model").network()
