"""SSIM (Wang et al. 2004), in the variants that papers report.

With μ, σ² and σ_tp the means, variances and covariance of truth t and prediction p in a window, and R the data's range:

    SSIM = (2 μ_t μ_p + C₁)(2 σ_tp + C₂) / ((μ_t² + μ_p² + C₁)(σ_t² + σ_p² + C₂)),  C₁ = (0.01 R)²,  C₂ = (0.03 R)²

It is averaged over channels, and over the places where the window fits whole.
"""

from pydantic import PositiveFloat

from flowiid.benchmarks.metrics import metric
from flowiid.benchmarks.metrics.pair import Pair
from flowiid.imaging.color import Image, as_planes


def _ssim(truth: Image, prediction: Image, data_range: float, **options: object) -> float:
    from skimage.metrics import structural_similarity

    return float(structural_similarity(truth, prediction, data_range=data_range, channel_axis=0, **options))


@metric(higher_is_better=True, scores_scale=False)
def ssim(pair: Pair, data_range: PositiveFloat = 1.0) -> float:
    """SSIM(t, αp) in uniform 7×7 windows, with sample variances. Both are 0 outside the mask, and α = Σpt / Σp²."""
    return _ssim(pair.truth_planes, pair.scaled_planes, data_range)


@metric(higher_is_better=False, scores_scale=False)
def dssim(pair: Pair) -> float:
    """(1 − SSIM(t, αp)) / 2 in Gaussian windows of sigma 1.5. Both are 0 outside the mask, and α = Σpt / Σp²."""
    gaussian = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    return (1 - _ssim(pair.truth_planes, pair.scaled_planes, 1.0, **gaussian)) / 2


@metric(higher_is_better=True, scores_scale=True)
def plain_ssim(pair: Pair, data_range: PositiveFloat = 1.0) -> float:
    """SSIM(t, p) in uniform 7×7 windows, with sample variances and no mask."""
    return _ssim(as_planes(pair.truth), as_planes(pair.prediction), data_range)


@metric(higher_is_better=False, scores_scale=True)
def plain_dssim(pair: Pair) -> float:
    """(1 − SSIM(t, p)) / 2 in uniform 7×7 windows, with sample variances and no mask."""
    return (1 - plain_ssim(pair)) / 2
