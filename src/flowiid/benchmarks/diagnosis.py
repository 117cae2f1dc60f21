"""Checks predictions against their inputs. Is there another form in which they clearly fit better?

Any decomposition, however poor, has its edges where the image has them and its colours the image's way round. A form
that was not declared breaks one of those, and reading it in that form mends it. One sample may mislead, so a form must
be found in at least half of the samples where it could be.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

import cv2
import numpy as np

from flowiid.benchmarks.forms import TURNS, VALUES, possible_framings, read_as
from flowiid.data.sample import Components, Sample
from flowiid.imaging.color import Image, Mask, as_rgb, channel_mean
from flowiid.imaging.resize import resize_area, scaled, size_of, unpadded

Findings = dict[str, str | None]  # for each test that could tell: the form that it found, or None for no fault

_EDGE_SIDE, _VALUE_SIDE = 384, 96  # edges need detail, since a padding of a few pixels shifts them by no more
_RELATED = 0.3  # a correlation of edges that chance does not reach
_CLEARLY = 0.08  # and a lead in it that honest predictions do not show
_REBUILT, _MUCH_BETTER = 0.05, 4  # an albedo × shading this near the image, and this many times nearer than before
_NEGATIVE = 0.15  # a share of a layer below zero that no overshoot explains
_SOME_EDGES, _SWAPPED_LEAD = 0.2, 0.1
_COLORFUL = 0.03  # the spread of (R − B) / (R + G + B) from which a picture's colours can be told apart

_BRIGHTEST_ALBEDO, _OWN_SCALE = 4, "own scale"  # such as floats from 0 to 255
_MIN_SIDE = 16
_RAMPS = 12  # steps that stay alike over this share of the long side are a ramp, which fits in many places
_SIDE_MULTIPLES, _ALIGNED = (8, 16, 32, 64, 128), 0.8  # they are not tried where the edges fit this well

_LOOKS = {
    "padded": "padded at the bottom and right",
    "padded-around": "padded on all sides",
    "padded-before": "padded at the top and left",
    "cropped": "cropped at the bottom and right",
    "cropped-around": "cropped on all sides",
    "letterboxed": "scaled to fit, and then padded at the bottom or right",
    "letterboxed-around": "scaled to fit, and then padded on two sides",
    "zoomed": "scaled to fill, and then cropped to its middle",
    "upside-down": "upside down",
    "turned-left": "turned to the left",
    "turned-right": "turned to the right",
    "bgr": "in BGR order",
    "signed": "scaled to [−1, 1]",
    "log": "like natural logarithms",
    "log-albedo": "as if the albedo were a natural logarithm",
    "log-shading": "as if the shading were a natural logarithm",
    "inverse-shading": "as if the shading were 1 / (1 + shading)",
    "reciprocal-shading": "as if the shading were 1 / shading",
    "swapped": "as if albedo and shading were swapped",
}


def examine(sample: Sample, prediction: Components, scale_counts: bool = False) -> Findings:
    layers = {name: layer for name, layer in prediction.items() if name != "residual"}
    if not layers or min(sample.mask.shape) < _MIN_SIDE or not sample.mask.any():
        return {}
    edges = _Edges(sample)
    found = dict(_misplaced(sample, layers, edges))
    if not any(found.values()):  # values can be compared only where the pixels are in place
        values = _Values(sample, prediction, edges)
        found["values"] = values.other_scale() or values.swapped()
        found |= values.channel_order()
        if scale_counts and "albedo" in layers:
            found["scale"] = _OWN_SCALE if np.median(values.layers["albedo"]) > _BRIGHTEST_ALBEDO else None
    return found


def verdict(findings: Iterable[tuple[str, Findings]]) -> tuple[str, str] | None:
    """Take each examined sample's key and findings. Return a form that they agree on, and a sample that shows it."""
    tried: Counter[str] = Counter()
    shown: dict[str, list[tuple[str, str]]] = {}
    for key, found in findings:
        tried.update(found.keys())
        for test, form in found.items():
            if form:
                shown.setdefault(test, []).append((form, key))
    for test, cases in shown.items():
        if 2 * len(cases) >= tried[test] + (tried[test] > 1 and len(cases) == 1):
            form = Counter(form for form, _ in cases).most_common(1)[0][0]
            return next(case for case in cases if case[0] == form)
    return None


def advice(form: str, declared: Collection[str]) -> str:
    if form in declared:
        return f"it is declared as {form}, and still looks {_LOOKS.get(form, form)}. Is that declaration right?"
    if form.isdecimal():
        return (
            f"it looks padded to a multiple of {form}, and then resized. Mend the predictions, or declare "
            f"`side_multiple: {form}`. To have them scored as they are, declare `form: [as-is]`."
        )
    if form == _OWN_SCALE:
        return "its albedo is far above 1, and this protocol scores scale. Scale it, or declare `free_scale: true`."
    return (
        f"it looks {_LOOKS.get(form, form)}. Mend the predictions, or declare `form: [{form}]` in their method.yaml or "
        "`declare`. To have them scored as they are, declare `form: [as-is]`."
    )


def _correlation(first: Image, second: Image) -> float:
    first, second = (values.ravel() - values.mean() for values in (first, second))
    norm = float(np.linalg.norm(first)) * float(np.linalg.norm(second))
    return float(first @ second) / norm if norm > 0 else 0.0


def _small(layer: Image | Mask, like: Sample, side: int) -> Image:
    size = size_of(like.image)
    return resize_area(np.ascontiguousarray(layer, np.float32), scaled(size, min(1, side / max(size))))


class _Edges:
    """Measures how well a layer's edges follow the image's, within and just around the mask."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        near = cv2.dilate(_small(sample.mask[..., None], sample, _EDGE_SIDE), np.ones((5, 5), np.uint8)) > 0
        self.near = near[1:, 1:]
        self.of_image = self._of(channel_mean(sample.image))

    def _of(self, grey: Image) -> Image:
        small = _small(grey, self.sample, _EDGE_SIDE)[..., 0]
        around = (max(max(small.shape) // _RAMPS, 5) | 1,) * 2
        rises = [small[1:, 1:] - before for before in (small[:-1, 1:], small[1:, :-1])]
        steps = np.stack([(rise - cv2.blur(rise, around))[self.near] for rise in rises])
        # Bounded, so that a few wild pixels or one strong outline do not decide.
        return np.tanh(steps / (4 * np.abs(steps).mean() + 1e-12))

    def likeness(self, grey: Image) -> float:
        return _correlation(self.of_image, self._of(grey)) if self.of_image.size else 0.0


def _misplaced(sample: Sample, layers: Components, edges: _Edges) -> Iterator[tuple[str, str | None]]:
    size = size_of(sample.image)
    for component, layer in layers.items():
        grey = channel_mean(layer)
        plain, given = abs(edges.likeness(grey)), size_of(grey)
        # Some samples may already have the size that the others were padded to, so each size has a test of its own.
        forms = [*possible_framings(given, size), *(TURNS if plain < 0.5 else ())]
        likeness = {form: abs(edges.likeness(read_as([form], component, grey, size))) for form in forms}
        if max(likeness.values(), default=0) < plain + _CLEARLY < _ALIGNED:
            likeness |= {str(side): abs(edges.likeness(unpadded(grey, size, side))) for side in _SIDE_MULTIPLES}
        best = max(likeness, key=likeness.__getitem__, default="")
        needed = max(_RELATED, 2 * plain if best in TURNS else plain + _CLEARLY)
        yield (
            f"{component} {'in place' if given == size else 'resized'}",
            best if likeness.get(best, 0) > needed else None,
        )


class _Values:
    """A sample and its prediction, small, as lists of masked pixels."""

    def __init__(self, sample: Sample, prediction: Components, edges: _Edges) -> None:
        self.sample, self.prediction, self.edges = sample, prediction, edges
        cover = _small(sample.mask[..., None], sample, _VALUE_SIDE)[..., 0]
        self.inside = cover >= 0.99 * cover.max()
        self.image = self._pixels(sample.image)
        self.layers = {component: self._pixels(layer) for component, layer in prediction.items()}

    def _pixels(self, layer: Image) -> Image:
        """Picked and not averaged: a mean of logarithms is not the logarithm of the mean."""
        picked = cv2.resize(layer, self.inside.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        return picked[self.inside].reshape(-1, 1, layer.shape[2]).astype(float)

    def _rebuilding_error(self, forms: list[str]) -> float:
        read = {component: read_as(forms, component, layer, (0, 0)) for component, layer in self.layers.items()}
        return _scaled_error(self.image, as_rgb(read["albedo"] * read["shading"] + read.get("residual", 0)))

    @cached_property
    def _has_both(self) -> bool:
        return {"albedo", "shading"} <= self.layers.keys()

    def other_scale(self) -> str | None:
        if self._has_both:
            # Which way round the channels are is another test's question.
            errors = {
                form: min(self._rebuilding_error([form, *order]) for order in ([], ["bgr"]))
                for form in ("", *VALUES)
                if form != "bgr"
            }
            best = min(errors, key=errors.__getitem__)
            as_given = errors[""]
            if np.median(self.layers["shading"]) > 0:  # a reading that only flattens the shading explains nothing
                as_given = min(as_given, _scaled_error(self.image, as_rgb(self.layers["albedo"])))
            if errors[best] < _REBUILT and as_given > max(_MUCH_BETTER * errors[best], 1e-3):
                return best
        return next(filter(None, map(self._impossible_values, self.layers.keys() - {"residual"})), None)

    def _impossible_values(self, component: str) -> str | None:
        """Without a product to go by: light is never negative, nor shading dark where the image is bright."""
        grey = channel_mean(self.prediction[component])
        layer, likeness = self.layers[component], self.edges.likeness(grey)
        smooth = cv2.blur(_small(grey, self.sample, _VALUE_SIDE), (3, 3))[self.inside]  # noise has no sign on average
        if likeness > _RELATED and (smooth < -0.1).mean() > _NEGATIVE:
            return "signed" if np.abs(layer).max() < 1.05 else f"log-{component}"
        if component == "shading" and likeness < -_RELATED and layer.min() >= 0 and not self._rebuilds():
            return "inverse-shading" if layer.max() <= 1 else "reciprocal-shading"
        return None

    def _rebuilds(self) -> bool:
        return self._has_both and self._rebuilding_error([]) < _REBUILT

    def channel_order(self) -> Findings:
        """Where the image is redder than elsewhere, so is the albedo, or else the shading."""
        colors = self.layers["albedo"] * self.layers["shading"] if self._has_both else self.layers.get("albedo")
        if colors is None or colors.shape[2] == 1:
            return {}
        seen, given = _warmth(self.image), _warmth(colors)
        if (
            self._has_both
            and np.abs(seen).mean() > _COLORFUL
            and np.abs(seen + given).mean() < 0.25 * np.abs(seen).mean()
        ):
            return {"colors": "bgr"}  # even a scene of one colour is rebuilt in the opposite one
        if min(seen.std(), given.std()) < _COLORFUL:
            return {}
        return {"colors": "bgr" if _correlation(seen, given) < -0.5 else None}

    def swapped(self) -> str | None:
        """The product cannot tell. The shading must have the colours, and each layer the other's edges."""
        if not self._has_both or _warmth(self.layers["shading"]).std() <= 2 * _warmth(self.layers["albedo"]).std():
            return None
        albedo, shading = (self._log_steps(self.prediction[name]) for name in ("albedo", "shading"))
        if min(albedo.std(), shading.std()) <= _SOME_EDGES * max(albedo.std(), shading.std()):
            return None  # a method that puts all in one layer is only poor
        if {"albedo", "shading"} <= self.sample.truth.keys():
            paint, light = (self._log_steps(self.sample.truth[name]) for name in ("albedo", "shading"))
            lead = sum(_correlation(own, light) - _correlation(own, paint) for own in (albedo, -shading))
        else:  # where the colour changes, the paint does
            colors = np.abs(self._steps(_warmth(_small(self.sample.image, self.sample, _VALUE_SIDE))))
            lead = _correlation(np.abs(shading), colors) - _correlation(np.abs(albedo), colors)
        return "swapped" if lead > _SWAPPED_LEAD else None

    def _steps(self, plane: Image) -> Image:
        down = np.diff(plane, axis=0)[self.inside[1:] & self.inside[:-1]]
        across = np.diff(plane, axis=1)[self.inside[:, 1:] & self.inside[:, :-1]]
        return np.concatenate([down, across, [0]])  # never empty

    def _log_steps(self, layer: Image) -> Image:
        grey = np.abs(_small(channel_mean(layer), self.sample, _VALUE_SIDE)[..., 0])
        return self._steps(np.log(grey + 0.05 * np.median(grey[self.inside]) + 1e-12))


def _warmth(pixels: Image) -> Image:
    """Return (R − B) / (R + G + B), drawn towards 0 in the dark, where it is noise."""
    total = np.abs(pixels).sum(axis=2)
    return (pixels[..., 0] - pixels[..., -1]) / (total + 0.2 * np.median(total) + 1e-12)


def _scaled_error(truth: Image, prediction: Image) -> float:
    """Return the share of the truth's energy that the best scaling of the prediction leaves."""
    cross, energy = float((truth * prediction).sum()), float((truth * truth).sum()) * float((prediction**2).sum())
    return 1 - cross**2 / energy if energy > 0 and cross > 0 else 1.0
