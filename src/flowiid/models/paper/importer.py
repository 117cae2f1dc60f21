"""Turns the FlowIID authors' two `.pth` files into a checkpoint. Only this module knows their tensor names."""

import re
from pathlib import Path

import torch
from torch import Tensor

from flowiid.common.errors import FlowIIDError, some
from flowiid.common.outputs import atomic_folder
from flowiid.models.checkpoint import CheckpointInfo, inference_parameters, write_checkpoint
from flowiid.models.inference import Inference
from flowiid.models.paper import PaperSettings
from flowiid.models.paper.network import FlowIID
from flowiid.models.state_dicts import read_pickled

_BLOCKS = {
    "encoder": {"initial_conv": "stem"}
    | {f"down{theirs}": f"block{ours}" for ours, theirs in enumerate((1, 3, 4, 5, 6, 7), 1)},
    "unet": {
        "conv_in": "entry",
        "t_proj": "time",
        "down2": "down1",
        "down3": "down2",
        "up2": "up1",
        "up3": "up2",
        "norm_out": "exit.norm",
        "conv_out": "exit.conv",
    },
}
_LAYERS = {
    "norm1.time_proj": "first.modulation",
    "norm2.time_proj": "second.modulation",
    "norm1": "first.norm",
    "norm2": "second.norm",
    "conv1": "first.conv",
    "conv2": "second.conv",
    "t_emb_layers": "time_bias",
    "residual_input_conv": "shortcut",
    "down_sample_conv": "shrink",
    "up_sample_conv": "enlarge",
    "attention_norms": "attention.norm",
    "attentions.in_proj_": "attention.project_in.",
    "attentions.out_proj": "attention.project_out",
}
_LAST_VAE_LAYER = 10


def _read(path: Path, *sections: str) -> list[dict[str, Tensor]]:
    stored = read_pickled(path)
    if not isinstance(stored, dict) or not all(isinstance(stored.get(section), dict) for section in sections):
        raise FlowIIDError(f"{path} lacks {' or '.join(sections)}. Are --flow and --vae swapped?")
    return [
        {name.removeprefix("_orig_mod."): tensor for name, tensor in stored[section].items()} for section in sections
    ]


def _flow_name(part: str, name: str) -> str:
    block, _, rest = name.partition(".")
    layer = next((layer for layer in _LAYERS if rest.startswith(layer)), "")
    return f"{part}.{_BLOCKS[part].get(block, block)}.{_LAYERS.get(layer, '')}{rest.removeprefix(layer)}"


def _vae_tensor(name: str, tensor: Tensor) -> tuple[str, Tensor]:
    match = re.fullmatch(r"(encoder|decoder)\.model\.(\d+)\.(\w+)", name)
    if not match:
        return name, tensor
    layer, position = divmod(int(match[2]), 3)
    if match[1] == "decoder" and tensor.shape[2:] == (3, 3):  # a transposed convolution at stride 1
        tensor = tensor.transpose(0, 1).flip(2, 3)
    place = "exit" if layer == _LAST_VAE_LAYER else f"layers.{layer}.{position}"
    return f"vae.{match[1]}.{place}.{match[3]}", tensor


def import_checkpoint(flow: Path, vae: Path, out: Path) -> None:
    unet, encoder = _read(flow, "model_state_dict", "encoder_state_dict")
    tensors = {
        _flow_name(part, name): tensor
        for part, state in (("unet", unet), ("encoder", encoder))
        for name, tensor in state.items()
    }
    tensors |= dict(_vae_tensor(name, tensor) for name, tensor in _read(vae, "model_state_dict")[0].items())
    with torch.device("meta"):
        network = FlowIID(PaperSettings())
    expected = {(name, tensor.shape) for name, tensor in network.state_dict().items()}
    if unfit := sorted({name for name, _ in expected ^ {(name, tensor.shape) for name, tensor in tensors.items()}}):
        raise FlowIIDError(
            f"{flow} and {vae} are not the published network. These tensors do not fit: {some(unfit, 4)}."
        )
    trained_on = ["Hypersim", "InteriorVerse", "MID"]
    info = CheckpointInfo(
        kind="flow",
        model=network.settings,
        parameters=inference_parameters(network),
        trained_on=trained_on,
        inference=Inference(blank_background=False),
    )
    with atomic_folder(out, "checkpoint") as folder:
        write_checkpoint(folder, tensors, info)
