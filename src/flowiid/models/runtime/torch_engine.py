"""Runs a checkpoint quickly: the one network, with its layers swapped for equal ones that take less arithmetic."""

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from flowiid.common.errors import FlowIIDError
from flowiid.common.memory import reuse_freed_memory
from flowiid.imaging.color import Image
from flowiid.models.paper.blocks import NormConv, SelfAttention
from flowiid.models.paper.network import FlowIID
from flowiid.models.runtime import Engine
from flowiid.models.runtime.fast_layers import FastConv, FastLinear


class Sampler(nn.Module):
    """A network as it is applied: a flow has its number of steps built in, and loses what only training needs."""

    def __init__(self, network: nn.Module, steps: int) -> None:
        super().__init__()
        self.network, self.steps = network, steps
        if isinstance(network, FlowIID):
            del network.vae.encoder
            for layer in network.vae.decoder.layers:
                assert isinstance(layer, nn.Sequential)
                transposed = isinstance(layer[0], nn.ConvTranspose2d)
                layer[0] = fuse_conv_bn_eval(layer[0], layer[1], transposed)  # type: ignore[type-var, arg-type]
                layer[1] = nn.Identity()
        self.eval().requires_grad_(False)

    def forward(self, image: Tensor, noise: Tensor | None = None) -> Tensor:
        return self.network(image) if noise is None else self.network(image, noise, self.steps)


def _swap_layers(module: nn.Module) -> None:
    for name, child in module.named_children():
        if isinstance(child, NormConv):
            assert isinstance(child.conv, nn.Conv2d)
            child.activation, child.conv = nn.Identity(), FastConv(child.conv, silu=True)
        elif isinstance(child, nn.Conv2d | nn.ConvTranspose2d) and FastConv.fits(child):
            setattr(module, name, FastConv(child))
        elif isinstance(child, nn.Linear) and isinstance(module, SelfAttention):
            setattr(module, name, FastLinear(child))
        else:
            _swap_layers(child)


def make_engine(network: nn.Module, steps: int = 1, precision: str = "float32") -> Engine:
    if precision not in ("float32", "bfloat16"):
        raise FlowIIDError(f"The precision is float32 or bfloat16, not {precision}.")
    device, exact = "cuda" if torch.cuda.is_available() else "cpu", precision == "float32"
    sampler = Sampler(network, steps)
    if not isinstance(network, FlowIID):  # somebody's own network may count on its layers and their layout
        sampler.to(device)
    elif device == "cpu" and exact and torch.backends.mkldnn.is_available():
        _swap_layers(network)
        reuse_freed_memory()
    else:
        sampler.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.inference_mode()
    def run(*inputs: Image) -> Image:
        # By default cuDNN rounds float32 to TF32's ten bits.
        with (
            torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False),
            torch.autocast(device, torch.bfloat16, enabled=not exact),
        ):
            return sampler(*(torch.tensor(values, device=device) for values in inputs)).float().cpu().numpy()

    return run
