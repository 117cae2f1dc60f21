"""Writes a checkpoint as ONNX with free height and width, or as a compact checkpoint."""

import logging
import math
import warnings
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from flowiid.common.errors import FlowIIDError
from flowiid.common.files import atomic, atomic_folder
from flowiid.models.checkpoint import GRAPH, Checkpoint, write_checkpoint
from flowiid.models.engine import for_inference
from flowiid.models.network import FlowIID
from flowiid.models.onnx_engine import METADATA, load_onnx

TOLERANCE = 1e-3


class _Sampler(nn.Module):
    def __init__(self, network: FlowIID, steps: int) -> None:
        super().__init__()
        self.network, self.steps = network, steps

    def forward(self, image: Tensor, noise: Tensor) -> Tensor:
        return self.network(image, noise, self.steps)


def export_onnx(checkpoint: Checkpoint, out: Path, half: bool = False) -> float:
    """Export, and return the largest difference from torch at a size other than the traced one."""
    config, generator = checkpoint.info.model, torch.Generator().manual_seed(0)
    sampler = _Sampler(for_inference(checkpoint.network()), checkpoint.info.inference.steps).eval()

    def example(rows: int, columns: int) -> tuple[Tensor, Tensor]:
        image = torch.rand(1, 3, rows * config.side_multiple, columns * config.side_multiple, generator=generator)
        return image, torch.randn(1, config.latent_channels, 2 * rows, 2 * columns, generator=generator)

    free = {2: torch.export.Dim.DYNAMIC, 3: torch.export.Dim.DYNAMIC}
    for chatty in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            sampler,
            example(4, 6),
            input_names=["image", "noise"],
            output_names=["shading"],
            dynamic_shapes=(free, free),
            verbose=False,
        )
    assert program is not None
    omitted = {"training_scenes"} if half else None  # a compact checkpoint's config.json has them
    program.model.metadata_props[METADATA] = checkpoint.info.model_dump_json(exclude=omitted)
    program.model.graph.metadata_props.clear()
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with this machine's paths
    model = program.model_proto
    del model.graph.value_info[:]  # a runtime infers these shapes itself
    if half:
        _store_as_half(model.graph)
    with atomic(out) as scratch:
        scratch.write_bytes(model.SerializeToString())
        image, noise = example(5, 3)
        expected = sampler(image, noise).numpy()
        error = float(
            abs(load_onnx(scratch)[0](image.numpy(), noise.numpy()) - expected).max() / max(expected.max(), 1)
        )
        if not error <= TOLERANCE * (10 if half else 1):
            raise FlowIIDError(f"The ONNX graph differs from torch by {error:.1e}, so {out} was not written.")
    return error


def _store_as_half(graph: onnx.GraphProto) -> None:
    """Keep the kernels as float16 behind casts, which a runtime folds when it loads the graph."""
    for weight in graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT and len(weight.dims) == 4 and math.prod(weight.dims) > 500:
            name = weight.name
            weight.CopyFrom(
                onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weight).astype("float16"), f"{name}.half")
            )
            graph.node.insert(0, onnx.helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT))


def export_compact(checkpoint: Checkpoint, out: Path) -> float:
    """Write a checkpoint with float16 kernels and its own ONNX graph, which runs without importing torch."""
    tensors = {
        name: tensor.half() if tensor.ndim > 1 else tensor for name, tensor in checkpoint.network().state_dict().items()
    }
    with atomic_folder(out, "checkpoint") as folder:
        write_checkpoint(folder, tensors, checkpoint.info)
        return export_onnx(Checkpoint.open(folder), folder / GRAPH, half=True)
