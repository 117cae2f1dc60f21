"""Marigold-IID, through diffusers."""

from functools import partial
from pathlib import Path

import numpy as np

from flowiid.benchmarks.methods import METHODS, BuiltIn, Declaration, Method, Predictor, Query
from flowiid.common.code import code_digest
from flowiid.common.errors import import_extra
from flowiid.common.files import digest
from flowiid.common.hashes import folder_digest
from flowiid.data.sample import COMPONENTS, Components
from flowiid.imaging.color import linear_to_srgb, srgb_to_linear

SAVED_PIPELINE = "model_index.json"


def marigold_method(repository: str, trained_on: list[str]) -> Method:
    """A folder is known by its files. A name on the hub holds its version, so nothing is downloaded to know it."""
    weights = folder_digest(Path(repository)) if Path(repository).is_dir() else repository
    declaration = Declaration(color_space="srgb", trained_on=trained_on)
    return Method(declaration, digest(weights, code_digest(_load)), partial(_load, repository))


def _load(repository: str) -> Predictor:
    import torch

    pipeline_class = import_extra("diffusers", "marigold").MarigoldIntrinsicsPipeline
    pipeline = pipeline_class.from_pretrained(repository, use_safetensors=True)
    pipeline.to("cuda" if torch.cuda.is_available() else "cpu").set_progress_bar_config(disable=True)
    properties = pipeline.target_properties

    def predict(query: Query) -> Components:
        image, generator = linear_to_srgb(np.clip(query.image, 0, 1)), torch.Generator().manual_seed(0)
        maps = pipeline(image, num_inference_steps=4, ensemble_size=1, generator=generator).prediction
        return {
            target: srgb_to_linear(layer) if properties[target].get("prediction_space", "srgb") == "srgb" else layer
            for target, layer in zip(properties["target_names"], maps, strict=True)
            if target in COMPONENTS  # the appearance model also gives a material
        }

    return predict


# Each with what its model card says that it was trained on.
LIGHTING = METHODS.add_built_in(
    "marigold-lighting", BuiltIn(partial(marigold_method, "prs-eth/marigold-iid-lighting-v1-1", ["Hypersim"]))
)
APPEARANCE = METHODS.add_built_in(
    "marigold-appearance", BuiltIn(partial(marigold_method, "prs-eth/marigold-iid-appearance-v1-1", ["InteriorVerse"]))
)
