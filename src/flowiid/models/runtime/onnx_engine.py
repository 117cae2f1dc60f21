"""Runs an ONNX file. It needs no torch."""

import json
import re
from pathlib import Path

import numpy as np
import onnxruntime

from flowiid.common.errors import FlowIIDError, some
from flowiid.common.listing import File
from flowiid.common.parallel import core_count
from flowiid.imaging.color import Image
from flowiid.imaging.layer_names import LAYER_NAMES
from flowiid.models.checkpoint import CheckpointInfo
from flowiid.models.inference import Inference
from flowiid.models.paper import PaperSettings

METADATA, WEIGHTS_HASH = "flowiid", "flowiid.weights"
# Somebody else's network gets each image as it is.
_FOREIGN = CheckpointInfo(
    kind="flow", model=PaperSettings(), inference=Inference(size=4096, exposure=(1e-9, 1), blank_background=False)
)


class Graph:
    """Our export, or any graph from a 1×3×H×W image to its components."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = core_count(), 4
        options.add_session_config_entry("session.force_spinning_stop", "1")  # idle threads slow the work between calls
        content = File.at(path).read()
        try:
            self.session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's exceptions share no other base
            raise FlowIIDError(f"{path} is damaged, or is not an ONNX file with its weights inside.") from error
        self.path, self.metadata = path, self.session.get_modelmeta().custom_metadata_map
        self.is_ours = METADATA in self.metadata
        self.info = CheckpointInfo.parse(json.loads(self.metadata[METADATA]), path) if self.is_ours else _FOREIGN
        self.inputs = [entry.name for entry in self.session.get_inputs()]
        names = [entry.name for entry in self.session.get_outputs()]
        self.unnamed = len(names) == 1 and not _component(names[0])
        self.outputs = {"shading": names[0]} if self.unnamed else _outputs_by_component(names, path)

    def components(self, image: Image, *noise: Image) -> dict[str, Image]:
        feed = dict(zip(self.inputs, (np.ascontiguousarray(image), *noise), strict=False))
        try:
            layers = dict(zip(self.outputs, self.session.run(list(self.outputs.values()), feed), strict=True))
        except Exception as error:
            raise FlowIIDError(
                f"{self.path} cannot take a {image.shape} image; export it with free height and width."
            ) from error
        if self.unnamed and layers["shading"].shape != (1, 1, *image.shape[2:]):
            raise FlowIIDError(
                f"{self.path} gives the shape {layers['shading'].shape}, not 1×1×H×W shading. Name its output albedo "
                "or shading, or wrap it in a Python callable."
            )
        return layers

    def __call__(self, image: Image, *noise: Image) -> Image:
        """As an `Engine`."""
        shading = self.components(image, *noise).get("shading")
        if shading is None or shading.shape != (1, 1, *image.shape[2:]):
            raise FlowIIDError(f"{self.path} gives no 1×1×H×W shading. `flowiid bench` can score it, but not this.")
        return shading


def _component(output: str) -> str | None:
    """Of an output called `reflectance`, `pred_albedo` or `outShading`."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", output).lower())
    return next(
        (LAYER_NAMES[word] for word in words if word in LAYER_NAMES and (len(word) > 1 or len(words) == 1)), None
    )


def _outputs_by_component(names: list[str], path: Path) -> dict[str, str]:
    outputs = {}
    for component in filter(None, dict.fromkeys(map(_component, names))):
        candidates = [component] if component in names else [name for name in names if _component(name) == component]
        if len(candidates) > 1:
            raise FlowIIDError(f"{path} has several outputs that may be its {component}: {some(candidates)}. Keep one.")
        outputs[component] = candidates[0]
    if not outputs:
        raise FlowIIDError(f"{path} has several outputs, and none is named albedo or shading.")
    return outputs
