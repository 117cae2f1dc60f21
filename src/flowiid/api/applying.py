"""Applies any method to photographs."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from flowiid.benchmarks.inputs import Inputs
from flowiid.benchmarks.methods import Method, Query
from flowiid.benchmarks.methods.spec import Target, is_code, is_our_model, resolve, rows_of
from flowiid.benchmarks.methods.trained import declaration_of
from flowiid.common.errors import FlowIIDError, describe_failure, some
from flowiid.common.hashes import path_digest
from flowiid.data.sample import Components, Sample
from flowiid.imaging.color import Image, Mask, as_rgb
from flowiid.imaging.io import require_finite
from flowiid.imaging.resize import resize_bilinear, size_of
from flowiid.models.checkpoint import BUILT_IN
from flowiid.models.decomposer import Decomposer, shrunk

Read = Callable[[], tuple[Image, Mask | None]]


def method_for(model: Target, precision: str, **changes: Any) -> tuple[Method, int | None]:
    """Return the method, and the side to whose square its images are still to be shrunk."""
    named = isinstance(model, str | Path) and not is_code(model)
    if named and (ours := _our_model(str(model), _modified(str(model)), precision, **changes)):
        return ours, None
    if unusable := [name for name in ("noise", "steps") if changes[name]] + ["precision"] * (precision != "float32"):
        raise FlowIIDError(f"Only flowiid's own models take {some(unusable)}.")
    request, *others = rows_of("", model).values()
    if others:
        raise FlowIIDError(f"{model} matches several files. Name one of them.")
    if not (method := resolve(request)).computes:
        raise FlowIIDError(f"{model} is a folder without a checkpoint's model.safetensors, so it cannot be run.")
    if method.declaration.multi_image:
        raise FlowIIDError(f"{model} needs several lights of a scene, which only `bench` gives it.")
    return method, changes["size"]


def _modified(model: str) -> tuple[tuple[int, int], ...]:
    path = BUILT_IN.get(model, Path(model).expanduser())
    files = sorted(path.iterdir()) if path.is_dir() else [path] if path.exists() else []
    return tuple((file.stat().st_ino, file.stat().st_mtime_ns) for file in files)


@lru_cache(maxsize=1)
def _our_model(model: str, _modified: object, precision: str, **changes: Any) -> Method | None:
    if not (model in BUILT_IN or is_our_model(Path(model).expanduser())):
        return None
    decomposer = Decomposer.load(model, precision, **changes)

    def predict(query: Query) -> Components:
        return decomposer(query.image, query.mask)._asdict()

    return Method(declaration_of(decomposer.info), path_digest(decomposer.file)[:16], lambda: predict)


@contextmanager
def applying(method: Method, images: Mapping[str, Read], side: int | None) -> Iterator[Callable[[str], Components]]:
    """Yield a function from an image's name to its components, at the image's size."""

    def read(name: str) -> tuple[Sample, Image]:
        image, mask = images[name]()
        seen = as_rgb(image), np.ones(size_of(image), bool) if mask is None else mask
        return Sample(name, name, "test", *(shrunk(*seen, side) if side else seen), {}), image

    def apply(name: str) -> Components:
        sample, image = read(name)
        with _blaming(f"on {name}"):
            layers = predict(Query(name, sample.image, sample.mask))
        for component, layer in layers.items():
            require_finite(layer, f"The {component} of {name}")
        return {component: resize_bilinear(layer, size_of(image)) for component, layer in layers.items()}

    def for_each(use: Callable[[Sample], None]) -> None:
        for name in readable:
            use(read(name)[0])

    readable: list[str] = []
    for name in images if method.launch else ():
        with suppress(FlowIIDError):  # `apply` reports it, and the other images go on
            readable.append(read(name)[0].key)
    inputs = Inputs("photographs", dict.fromkeys(readable, ""), for_each)
    with tempfile.TemporaryDirectory(prefix="flowiid-") as work:
        if readable or not method.launch:
            with _blaming("while loading"):
                predict = method.start(inputs, Path(work, "run"))
        yield apply


@contextmanager
def _blaming(when: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # anybody's code
        raise FlowIIDError(describe_failure(error, when)) from error
