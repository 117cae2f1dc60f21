"""Writes a checkpoint as ONNX with free height and width, or as a compact checkpoint."""

import logging
import math
import warnings
from pathlib import Path

import onnx
import torch
from torch import Tensor

from flowiid.common.errors import FlowIIDError
from flowiid.common.outputs import atomic_folder, require_apart, single_file
from flowiid.models.checkpoint import GRAPH, Checkpoint, write_checkpoint
from flowiid.models.runtime.onnx_engine import METADATA, WEIGHTS_HASH, Graph
from flowiid.models.runtime.torch_engine import Sampler

TOLERANCE = 1e-3


def export_onnx(checkpoint: Checkpoint, out: Path, half: bool = False) -> float:
    """Export, and return the largest difference from torch at a size other than the traced one."""
    architecture, generator = checkpoint.info.architecture, torch.Generator().manual_seed(0)
    sampler = Sampler(checkpoint.network(), checkpoint.info.inference.steps)
    unit = math.lcm(16, architecture.side_multiple)

    def example(rows: int, columns: int) -> tuple[Tensor, ...]:
        image = torch.rand(1, 3, rows * unit, columns * unit, generator=generator)
        shape = architecture.noise_shape(checkpoint.info.model, 1, rows * unit, columns * unit)
        return (image, torch.randn(shape, generator=generator)) if shape else (image,)

    traced = example(4, 6)
    free = {2: torch.export.Dim.DYNAMIC, 3: torch.export.Dim.DYNAMIC}
    for chatty in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            sampler,
            traced,
            input_names=["image", "noise"][: len(traced)],
            output_names=["shading"],
            dynamic_shapes=(free,) * len(traced),
            verbose=False,
        )
    assert program is not None
    omitted = {"training_scenes", "provenance"} if half else None  # a compact checkpoint's config.json has them
    program.model.metadata_props[METADATA] = checkpoint.info.changed().model_dump_json(exclude=omitted)
    program.model.metadata_props[WEIGHTS_HASH] = checkpoint.weights_digest()
    program.model.graph.metadata_props.clear()
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with this machine's paths
    model = program.model_proto
    del model.graph.value_info[:]  # a runtime infers these shapes itself
    if half:
        _store_as_half(model.graph)
    with single_file(out) as scratch:
        scratch.write_bytes(model.SerializeToString())
        inputs = example(5, 3)
        expected, exported = sampler(*inputs).numpy(), Graph(scratch)(*(tensor.numpy() for tensor in inputs))
        error = float(abs(exported - expected).max() / max(expected.max(), 1))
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
    require_apart(checkpoint.folder, out)
    tensors = {
        name: tensor.half() if tensor.ndim > 1 else tensor for name, tensor in checkpoint.network().state_dict().items()
    }
    with atomic_folder(out, "checkpoint") as folder:
        write_checkpoint(folder, tensors, checkpoint.info)
        return export_onnx(Checkpoint.open(folder), folder / GRAPH, half=True)
