"""Marigold-IID, through diffusers."""

from pathlib import Path

import numpy as np

from flowiid.benchmarks.method import Declaration, Method, Prediction, Predictor, Query
from flowiid.common.errors import import_extra
from flowiid.common.files import digest
from flowiid.common.listing import list_files
from flowiid.imaging.color import linear_to_srgb, srgb_to_linear


def marigold_method(name: str, repository: str, trained_on: list[str]) -> Method:
    diffusers = import_extra("diffusers", "marigold")
    pipeline_class = diffusers.MarigoldIntrinsicsPipeline
    # A hub name can point to other weights tomorrow, so the files themselves are fingerprinted.
    folder = (
        Path(repository)
        if Path(repository).is_dir()
        else Path(pipeline_class.download(repository, use_safetensors=True))
    )

    def load() -> Predictor:
        import torch

        pipeline = pipeline_class.from_pretrained(folder, use_safetensors=True)
        pipeline.to("cuda" if torch.cuda.is_available() else "cpu").set_progress_bar_config(disable=True)
        properties = pipeline.target_properties

        def predict(query: Query) -> Prediction:
            image, generator = linear_to_srgb(np.clip(query.image, 0, 1)), torch.Generator().manual_seed(0)
            maps = pipeline(image, num_inference_steps=4, ensemble_size=1, generator=generator).prediction
            layers = {
                target: srgb_to_linear(layer) if properties[target].get("prediction_space", "srgb") == "srgb" else layer
                for target, layer in zip(properties["target_names"], maps, strict=True)
            }
            return Prediction(layers.get("albedo"), layers.get("shading"))

        return predict

    fingerprint = digest(diffusers.__version__, [(file.name, file.sketch()) for file in list_files(folder)])
    return Method(name, Declaration(color_space="srgb", trained_on=trained_on), fingerprint, load)
