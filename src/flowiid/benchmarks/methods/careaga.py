"""Careaga and Aksoy's two models, through their `intrinsic` package. It is for academic use, and is installed apart."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from flowiid.benchmarks.forms import read_as
from flowiid.benchmarks.methods import METHODS, BuiltIn, Method, Predictor, Query
from flowiid.benchmarks.methods.declaration import Declaration
from flowiid.common.code import code_digest, code_hashes
from flowiid.common.errors import NotOnThisMachine
from flowiid.common.files import digest
from flowiid.data.sample import Components
from flowiid.imaging.resize import size_of

Run = Callable[[Any, Any, np.ndarray, str], Components]


def _ordinal(pipeline: Any, models: Any, image: np.ndarray, device: str) -> Components:
    result = pipeline.run_gray_pipeline(models, image, linear=True, maintain_size=True, device=device)
    shading = read_as(["inverse-shading"], "shading", np.atleast_3d(result["gry_shd"]), size_of(image))
    return {"albedo": result["gry_alb"], "shading": shading}


def _colorful(pipeline: Any, models: Any, image: np.ndarray, device: str) -> Components:
    result = pipeline.run_pipeline(models, image, linear=True, device=device)
    return {"albedo": result["hr_alb"], "shading": result["hr_shd"]}


def _method(weights: str, run: Run, trained_on: list[str]) -> Method:
    if not (package := code_hashes("intrinsic.pipeline")):
        raise NotOnThisMachine("It needs the package of github.com/compphoto/Intrinsic. Install that beside flowiid.")
    declaration = Declaration(color_space="linear", free_scale=True, trained_on=trained_on)
    return Method(declaration, digest(weights, package, code_digest(_load, run)), partial(_load, weights, run))


def _load(weights: str, run: Run) -> Predictor:
    import torch

    pipeline, device = import_module("intrinsic.pipeline"), "cuda" if torch.cuda.is_available() else "cpu"
    models = pipeline.load_models(weights, device=device)

    def predict(query: Query) -> Components:
        exposure = np.float32(max(query.image.max(initial=0, where=query.mask[..., None]), 1))  # it takes [0, 1]
        state = np.random.get_state()
        try:
            np.random.seed(0)  # it draws from the global generator
            layers = run(pipeline, models, np.clip(query.image / exposure, 0, 1), device)
        finally:
            np.random.set_state(state)
        albedo, shading = (np.ascontiguousarray(layers[name], np.float32) for name in ("albedo", "shading"))
        return {"albedo": albedo, "shading": shading * exposure}

    return predict


# With the training data that the first author names in the repository's issues. For 2024 that list may be incomplete.
ORDINAL = METHODS.add_built_in(
    "careaga-2023",
    BuiltIn(partial(_method, "paper_weights", _ordinal, ["Hypersim", "OpenRooms", "CGIntrinsics", "GTA", "MID"])),
)
COLORFUL = METHODS.add_built_in("careaga-2024", BuiltIn(partial(_method, "v2", _colorful, ["Hypersim", "MID"])))
