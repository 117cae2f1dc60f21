"""One of our checkpoints, or its ONNX export, as a method."""

from functools import partial
from pathlib import Path
from typing import Any

from flowiid.benchmarks.methods import METHODS, BuiltIn, Method, Predictor
from flowiid.benchmarks.methods.declaration import Declaration
from flowiid.common.code import code_digest
from flowiid.common.files import digest, file_digest
from flowiid.models.checkpoint import BUILT_IN, Checkpoint, CheckpointInfo
from flowiid.models.decomposer import Decomposer


def declaration_of(info: CheckpointInfo) -> Declaration:
    facts = info.model_dump(include={"trained_on", "training_scenes", "provenance", "finetuned"})
    return Declaration(color_space="linear", parameters=info.parameters or None, **facts)


def trained_method(model: str, **changes: Any) -> Method:
    """`changes` replace its `Inference` settings."""
    if Path(model).suffix.lower() == ".onnx":
        from flowiid.models.runtime.onnx_engine import Graph

        info = Graph(Path(model)).info
        files = weights = file_digest(Path(model))[:16]
    else:
        checkpoint = Checkpoint.open(model)
        info, files, weights = checkpoint.info, checkpoint.digest(), checkpoint.weights_digest()
    settings = info.inference.changed(**changes).plain() | {"checkpoint": weights}
    code = code_digest(_load, *info.architecture.code)
    identity = digest(files, settings, code, info.architecture.traits())
    return Method(declaration_of(info), identity, partial(_load, model, changes), settings=settings)


def _load(model: str, changes: dict[str, Any]) -> Predictor:
    decomposer = Decomposer.load(model, many=True, **changes)
    return lambda query: decomposer(query.image, query.mask)._asdict()


SHIPPED = [METHODS.add_built_in(name, BuiltIn(partial(trained_method, name))) for name in BUILT_IN]
