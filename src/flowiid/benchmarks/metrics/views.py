"""What some protocols do to a truth and a prediction before a metric sees them."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from flowiid.benchmarks.metrics.pair import Pair
from flowiid.imaging.color import GAMMA, Image, brightness, exposure_gain, masked

View = Literal["gamma", "scaled-gamma", "aligned", "channels-8bit"]
_ALIGNED_LEVEL = 0.8


def viewed(pair: Pair, view: View | None) -> Pair:
    if view and view not in pair.known:
        pair.known[view] = Pair(*_VIEWS[view](pair), pair.mask)
    return pair.known[view] if view else pair


def _encoded(image: Image) -> Image:
    return np.power(clipped := np.clip(image, 0, 1), 1 / GAMMA, out=clipped)


def _gamma(pair: Pair) -> tuple[Image, Image]:
    """Marigold's, for albedo: both are clipped to [0, 1] and raised to 1 / 2.2."""
    return _encoded(pair.truth), _encoded(pair.prediction)


def _scaled_gamma(pair: Pair) -> tuple[Image, Image]:
    """Ours: the same, once the linear prediction has its best factor."""
    return viewed(pair, "gamma").truth, _encoded(pair.prediction * pair.scale)


def _aligned(pair: Pair) -> tuple[Image, Image]:
    """Marigold's, for shading: the prediction gets its best factor, and then both get the truth's exposure."""
    gain = exposure_gain(brightness(pair.truth), pair.mask, _ALIGNED_LEVEL)
    truth, prediction = pair.truth * gain, pair.prediction * (gain * pair.scale)
    return np.clip(truth, 0, 1, out=truth), np.clip(prediction, 0, 1, out=prediction)


def _channels_8bit(pair: Pair) -> tuple[Image, Image]:
    """Fan's: each channel gets its own best factor, and is then saved as 8 bits, which truncates."""
    truth, prediction = (masked(layer, pair.mask).astype(np.float64) for layer in (pair.truth, pair.prediction))
    cross, energy = (np.einsum("hwc,hwc->c", layer, prediction) for layer in (truth, prediction))
    fitted = prediction * np.divide(cross, energy, out=np.zeros_like(cross), where=energy > 0)
    return pair.truth, (np.floor(255 * np.clip(fitted, 0, 1)) / 255).astype(pair.truth.dtype)


_VIEWS: dict[str, Callable[[Pair], tuple[Image, Image]]] = {
    "gamma": _gamma,
    "scaled-gamma": _scaled_gamma,
    "aligned": _aligned,
    "channels-8bit": _channels_8bit,
}
