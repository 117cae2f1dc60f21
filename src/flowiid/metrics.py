"""The benchmarks' metrics, for arrays and tensors: `flowiid.metrics.<definition>(prediction, truth, mask=None, …)`.

Images are linear floats. NumPy arrays are H×W or H×W×C, and tensors C×H×W or N×C×H×W. A batch gives a tensor of N
figures, and one image a float. No gradient passes through them.

>>> flowiid.metrics.grosse_lmse(albedo, true_albedo, mask, window=16)
"""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowiid.benchmarks.metrics import METRICS, Metric, get_metric
from flowiid.benchmarks.metrics.pair import Judged, Measured, Relit
from flowiid.benchmarks.protocol import Measure, Preparation
from flowiid.benchmarks.score import figures_of, pair_of
from flowiid.common.errors import FlowIIDError
from flowiid.common.listing import File
from flowiid.imaging.color import Image, as_rgb, masked
from flowiid.imaging.io import as_image, as_mask, read_stored, require_finite
from flowiid.imaging.resize import Size, size_of


def __dir__() -> list[str]:
    return METRICS.names()


def __getattr__(name: str) -> Callable[..., Any]:
    if name.startswith("_") or METRICS.find(name) is None:
        raise AttributeError(f"There is no metric named {name}. Choose from: {', '.join(METRICS.names())}.")
    metric = get_metric(name)

    def function(prediction: Any, truth: Any = None, mask: Any = None, *, view: Any = None, **options: Any) -> Any:
        values = {"definition": name, "components": ["albedo"], "view": view, **metric.checked_options(options, name)}
        measure, given = Measure.parse(values, name), _GIVEN[metric.given](prediction, truth, mask)
        figures = [figures_of(measure, {"albedo": one}, name, f"Image {at}")["albedo"] for at, one in enumerate(given)]
        if _is_tensor(prediction) and prediction.ndim == 4 and metric.given != "lights":
            return prediction.new_zeros(()).float().new_tensor(figures)
        return figures[0]

    return _described(function, name, metric)


def _described(function: Any, name: str, metric: Metric) -> Any:
    own = list(inspect.signature(function).parameters.values())[: 4 if metric.given == "truth" else 3]
    options = list(inspect.signature(metric.function).parameters.values())[1:]
    function.__signature__ = inspect.Signature(
        [*own, *(option.replace(kind=option.KEYWORD_ONLY) for option in options)]
    )
    function.__name__ = function.__qualname__ = name
    function.__doc__, function.higher_is_better = metric.facts.formula, metric.facts.higher_is_better
    return function


def _is_tensor(values: Any) -> bool:
    return hasattr(values, "detach")


def _layers(values: Any, origin: str) -> list[NDArray[Any]]:
    """Return each image of a batch, or the one image, as H×W×C."""
    if not _is_tensor(values):
        return [as_image(np.asarray(values), origin)]
    tensor = values.detach().cpu()
    tensor = tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor
    if not 2 <= tensor.ndim <= 4 or (tensor.ndim > 2 and tensor.shape[-3] not in (1, 3)):
        raise FlowIIDError(
            f"{origin} has the shape {tuple(tensor.shape)}. A tensor is C×H×W or N×C×H×W, with C 1 or 3."
        )
    batch = tensor.numpy()[(None,) * (4 - tensor.ndim)]
    return list(np.ascontiguousarray(batch.transpose(0, 2, 3, 1)))


def _images(values: Any, origin: str) -> list[Image]:
    images = _layers(values, origin)
    if images and images[0].dtype.kind != "f":
        raise FlowIIDError(f"{origin} holds {images[0].dtype}, whose colour space is unknown. Give linear floats.")
    return [image.astype(np.float32, copy=False) for image in images]


def _pairs(prediction: Any, truth: Any, mask: Any) -> list[Any]:
    predictions, truths = _images(prediction, "The prediction"), _images(truth, "The truth")
    if mask is None:
        masks = [np.ones(image.shape[:2], bool) for image in truths]
    else:
        batched = _is_tensor(mask) and mask.ndim == 3 and len(truths) > 1  # N×H×W
        masks = list(map(as_mask, _layers(mask[:, None] if batched else mask, "The mask")))
        masks *= len(truths) if len(masks) == 1 else 1
    shapes = [(len(images), *images[0].shape[:2]) if images else (0,) for images in (predictions, truths, masks)]
    if len(set(shapes)) > 1:
        found = ", ".join(
            f"the {n} {'×'.join(map(str, s))}" for n, s in zip(("prediction", "truth", "mask"), shapes, strict=True)
        )
        raise FlowIIDError(f"Their numbers and sizes differ: as N×H×W, {found}.")
    for image, valid in zip(predictions + truths, masks + masks, strict=True):
        require_finite(masked(image, valid), "An image")
    return [
        pair_of(true, given, valid, Preparation())
        for given, true, valid in zip(predictions, truths, masks, strict=True)
    ]


def _labelled(prediction: Any, labels: Any, mask: Any, what: str) -> list[tuple[Image, Any]]:
    """A batch has a list of labels."""
    images, listed = _images(prediction, "The prediction"), labels if isinstance(labels, list) else [labels]
    if mask is not None or len(listed) != len(images) or not all(isinstance(one, str | Path | tuple) for one in listed):
        raise FlowIIDError(f"This metric takes an albedo and {what}, and no mask. A batch takes a list of those.")
    for image in images:
        require_finite(image, "The prediction")
    return list(zip(images, listed, strict=True))


def _judged(prediction: Any, truth: Any, mask: Any) -> list[Judged]:
    from flowiid.data.sources.iiw import read_judgements

    def size(photo: Path) -> Size | None:
        return size_of(read_stored(File.at(photo))) if photo.exists() else None

    given = _labelled(prediction, truth, mask, "the path of its judgements")
    return [Judged(x, read_judgements(File.at(path)), size(Path(path).with_suffix(".png"))) for x, path in given]


def _measured(prediction: Any, truth: Any, mask: Any) -> list[Measured]:
    from flowiid.data.sources.maw import read_patches

    given = _labelled(prediction, truth, mask, "a tuple of the paths of its colours and its regions")
    return [Measured(image, read_patches(*map(File.at, paths))) for image, paths in given]


def _relit(prediction: Any, truth: Any, mask: Any) -> list[Relit]:
    if truth is not None:
        raise FlowIIDError("This metric takes a list or a batch of albedos, one for each light, and no truth.")
    parts = prediction if isinstance(prediction, list | tuple) else [prediction]
    albedos = [as_rgb(image) for part in parts for image in _images(part, "The prediction")]
    masks = [_pairs(albedo, albedos[0], mask)[0].mask for albedo in albedos]
    return [Relit(albedos, np.all(masks, axis=0))]


_GIVEN: dict[str, Callable[[Any, Any, Any], list[Any]]] = {
    "truth": _pairs,
    "judgements": _judged,
    "patches": _measured,
    "lights": _relit,
}
