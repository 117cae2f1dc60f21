"""Runs an ONNX file. It needs no torch."""

import json
from pathlib import Path

import numpy as np
import onnxruntime

from flowiid.common.errors import FlowIIDError
from flowiid.common.listing import File
from flowiid.common.parallel import core_count
from flowiid.imaging.color import Image
from flowiid.models.checkpoint import CheckpointInfo
from flowiid.models.inference import Inference
from flowiid.models.paper import PaperSettings
from flowiid.models.runtime import Engine

METADATA = "flowiid"
# Somebody else's network gets each image as it is.
_FOREIGN = CheckpointInfo(
    kind="flow", model=PaperSettings(), inference=Inference(size=4096, exposure=(1e-9, 1), blank_background=False)
)


def load_onnx(path: Path) -> tuple[Engine, CheckpointInfo]:
    """Load our export, or any graph from a linear 1×3×H×W image to 1×1×H×W shading."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = core_count(), 4
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or idle threads slow the work between calls
    content = File.at(path).read()
    try:
        session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's exceptions share no other base
        raise FlowIIDError(f"{path} is damaged, or is not an ONNX file with its weights inside.") from error
    stored = session.get_modelmeta().custom_metadata_map.get(METADATA)
    names = [entry.name for entry in session.get_inputs()]
    outputs = [entry.name for entry in session.get_outputs()]
    if len(outputs) > 1 and "shading" not in outputs:
        raise FlowIIDError(f"{path} has several outputs, and none is named shading.")

    def run(image: Image, *noise: Image) -> Image:
        feed = dict(zip(names, (np.ascontiguousarray(image), *noise), strict=False))
        try:
            (shading,) = session.run(["shading" if len(outputs) > 1 else outputs[0]], feed)
        except Exception as error:
            raise FlowIIDError(
                f"{path} cannot take a {image.shape} image; export it with free height and width."
            ) from error
        if shading.shape != (1, 1, *image.shape[2:]):
            raise FlowIIDError(
                f"{path} gives the shape {shading.shape}, not 1×1×H×W shading. Wrap it in a Python callable."
            )
        return shading

    return run, CheckpointInfo.parse(json.loads(stored), path) if stored else _FOREIGN
