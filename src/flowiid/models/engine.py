"""Runs a checkpoint quickly: the one network, with its layers swapped for equal ones that take less arithmetic."""

from collections.abc import Callable

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from flowiid.common.errors import FlowIIDError
from flowiid.common.memory import reuse_freed_memory
from flowiid.imaging.color import Image
from flowiid.models.blocks import NormConv, SelfAttention
from flowiid.models.network import FlowIID
from flowiid.models.winograd import FastConv, FastLinear


def for_inference(network: FlowIID) -> FlowIID:
    """Drop the VAE's encoder, and fold the decoder's batch norms into its convolutions."""
    del network.vae.encoder
    for layer in network.vae.decoder.layers:
        assert isinstance(layer, nn.Sequential)
        layer[0] = fuse_conv_bn_eval(layer[0], layer[1], isinstance(layer[0], nn.ConvTranspose2d))  # type: ignore[type-var, arg-type]
        layer[1] = nn.Identity()
    return network.requires_grad_(False)


def _swap_layers(module: nn.Module) -> None:
    for name, child in module.named_children():
        if isinstance(child, NormConv):
            assert isinstance(child.conv, nn.Conv2d)
            child.activation, child.conv = nn.Identity(), FastConv(child.conv, silu=True)
        elif isinstance(child, nn.Conv2d | nn.ConvTranspose2d):
            setattr(module, name, FastConv(child))
        elif isinstance(child, nn.Linear) and isinstance(module, SelfAttention):
            setattr(module, name, FastLinear(child))
        else:
            _swap_layers(child)


def make_engine(network: FlowIID, steps: int = 1, precision: str = "float32") -> Callable[[Image, Image], Image]:
    if precision not in ("float32", "bfloat16"):
        raise FlowIIDError(f"The precision is float32 or bfloat16, not {precision}.")
    device, exact = "cuda" if torch.cuda.is_available() else "cpu", precision == "float32"
    network = for_inference(network)
    if device == "cpu" and exact and torch.backends.mkldnn.is_available():
        _swap_layers(network)
        reuse_freed_memory()
    else:
        network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.inference_mode()
    def run(image: Image, noise: Image) -> Image:
        # By default cuDNN rounds float32 to TF32's ten bits.
        with (
            torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False),
            torch.autocast(device, torch.bfloat16, enabled=not exact),
        ):
            return network(torch.tensor(image, device=device), torch.tensor(noise, device=device), steps).cpu().numpy()

    return run
