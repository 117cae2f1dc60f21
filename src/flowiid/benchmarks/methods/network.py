"""A checkpoint or an ONNX file as a method."""

from pathlib import Path
from typing import Any

from flowiid.benchmarks.method import Declaration, Method, Prediction, Predictor
from flowiid.common.code import code_digest
from flowiid.common.files import digest, file_digest
from flowiid.models.checkpoint import Checkpoint
from flowiid.models.config import CheckpointInfo
from flowiid.models.decomposer import Decomposer


def declaration_of(info: CheckpointInfo) -> Declaration:
    facts = info.model_dump(include={"trained_on", "training_scenes", "finetuned"})
    return Declaration(color_space="linear", parameters=info.parameters or None, **facts)


def network_method(name: str, model: str, **changes: Any) -> Method:
    if Path(model).suffix.lower() == ".onnx":
        from flowiid.models.onnx_engine import load_onnx

        info, weights = load_onnx(Path(model))[1], file_digest(Path(model))
    else:
        checkpoint = Checkpoint.open(model)
        info, weights = checkpoint.info, checkpoint.digest()

    def load() -> Predictor:
        decomposer = Decomposer.load(model, **changes)
        return lambda query: Prediction(*decomposer(query.image, query.mask))

    settings = info.inference.plain() | {"checkpoint": weights} | changes
    return Method(name, declaration_of(info), digest(settings, code_digest(__name__)), load, settings=settings)
