"""Marigold-IID, through diffusers."""

from functools import partial
from pathlib import Path

import numpy as np

from flowiid.benchmarks.methods import METHODS, BuiltIn, Method, Predictor, Query
from flowiid.benchmarks.methods.declaration import Declaration
from flowiid.common.code import code_digest
from flowiid.common.errors import import_extra
from flowiid.common.files import digest
from flowiid.common.hashes import folder_digest
from flowiid.data.sample import COMPONENTS, Components
from flowiid.imaging.color import in_space, linearised

SAVED_PIPELINE = "model_index.json"
# As in Marigold's own evaluation. The lighting model keeps an image's size, and its "sRGB" is the pure power.
_STEPS, _SEED, _NATIVE, _APPEARANCE_SIDE = 4, 1234, 0, 640


def marigold_method(repository: str, trained_on: list[str]) -> Method:
    """A folder is known by its files. A name on the hub holds its version, so nothing is downloaded to know it."""
    weights = folder_digest(Path(repository)) if Path(repository).is_dir() else repository
    declaration = Declaration(color_space="gamma2.2", trained_on=trained_on)
    return Method(declaration, digest(weights, code_digest(_load)), partial(_load, repository))


def _load(repository: str) -> Predictor:
    import torch

    pipeline_class = import_extra("diffusers", "marigold").MarigoldIntrinsicsPipeline
    pipeline = pipeline_class.from_pretrained(repository, use_safetensors=True)
    pipeline.to("cuda" if torch.cuda.is_available() else "cpu").set_progress_bar_config(disable=True)
    properties = pipeline.target_properties

    side = _NATIVE if "shading" in properties["target_names"] else _APPEARANCE_SIDE

    def predict(query: Query) -> Components:
        image, generator = in_space(np.clip(query.image, 0, 1), "gamma2.2"), torch.Generator().manual_seed(_SEED)
        maps = pipeline(image, _STEPS, ensemble_size=1, processing_resolution=side, generator=generator).prediction
        return {
            target: linearised(
                layer, "linear" if properties[target].get("prediction_space") == "linear" else "gamma2.2"
            )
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
