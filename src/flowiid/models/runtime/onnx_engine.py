"""Runs an ONNX file. It needs no torch."""

import json
from functools import cached_property
from pathlib import Path

import numpy as np
import onnxruntime

from flowiid.common.errors import FlowIIDError
from flowiid.common.listing import File
from flowiid.common.parallel import core_count
from flowiid.imaging.color import Image
from flowiid.models.checkpoint import CheckpointInfo

METADATA, WEIGHTS_HASH = "flowiid", "flowiid.weights"


class Graph:
    """Our export, or any graph that takes a 1×3×H×W image."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = core_count(), 4
        options.add_session_config_entry("session.force_spinning_stop", "1")  # idle threads slow the work between calls
        # With onnxruntime-gpu installed. By default it would round float32 to TF32's ten bits.
        gpu = [("CUDAExecutionProvider", {"use_tf32": 0})] * (
            "CUDAExecutionProvider" in onnxruntime.get_available_providers()
        )
        providers = [*gpu, "CPUExecutionProvider"]
        File.at(path).status()
        try:
            self.session = onnxruntime.InferenceSession(path, options, providers)
        except Exception as error:  # ONNX Runtime's exceptions share no other base
            raise FlowIIDError(f"{path} is damaged, is no ONNX file, or lacks the data file beside it.") from error
        self.path, self.metadata = path, self.session.get_modelmeta().custom_metadata_map
        self.is_ours = METADATA in self.metadata
        self.inputs = [entry.name for entry in self.session.get_inputs()]
        self.outputs = [entry.name for entry in self.session.get_outputs()]

    @cached_property
    def info(self) -> CheckpointInfo:
        if not self.is_ours:
            raise FlowIIDError(f"{self.path} was not written by `flowiid model export`.")
        return CheckpointInfo.parse(json.loads(self.metadata[METADATA]), self.path)

    def run(self, image: Image, *noise: Image) -> list[Image]:
        try:
            return self.session.run(None, dict(zip(self.inputs, (np.ascontiguousarray(image), *noise), strict=False)))
        except Exception as error:
            raise FlowIIDError(
                f"{self.path} cannot take a {image.shape} image. Export it with free height and width, or declare "
                "its `side_multiple`."
            ) from error

    def __call__(self, image: Image, *noise: Image) -> Image:
        """Our export, as an `Engine`."""
        return self.run(image, *noise)[0]
