"""The flow's path. Noise and latents are N×C×H×W, and t holds one time in [0, 1) per sample."""

from torch import Tensor


def interpolate(noise: Tensor, latent: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
    """Return the point on the optimal-transport path at time t, and its velocity (eqs. 3 and 4, sigma_min = 0)."""
    t = t.view(-1, 1, 1, 1)
    return (1 - t) * noise + t * latent, latent - noise


def path_end(point: Tensor, velocity: Tensor, t: Tensor) -> Tensor:
    """Return where one Euler step from time t to 1 lands (eq. 1)."""
    return point + (1 - t.view(-1, 1, 1, 1)) * velocity


def velocity_towards(point: Tensor, end: Tensor, t: Tensor) -> Tensor:
    """The inverse of `path_end`."""
    return (end - point) / (1 - t.view(-1, 1, 1, 1))
