"""Trains the shading VAE: eq. 6, and in the second phase eq. 7 together with the discriminator's own loss."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, softplus

from flowiid.models.paper import VAE_STRIDE, PaperSettings
from flowiid.models.paper.vae import VAE, patch_discriminator
from flowiid.training.losses import fill_masked, kl_divergence, masked_mean, valid_share
from flowiid.training.perceptual import PyramidDistance, VggDistance
from flowiid.training.task import Task, Tensors, Terms
from flowiid.training.training_settings import VaeTraining


def vae_input(batch: Tensors, latent_stride: int) -> tuple[Tensor, Tensor]:
    """Return the filled shading in [-1, 1], and its mask, shrunk so that the VAE's latent has this stride."""
    shading, shrink = 2 * fill_masked(batch.shading, batch.mask) - 1, latent_stride // VAE_STRIDE
    return avg_pool2d(shading, shrink), avg_pool2d(batch.mask, shrink)


def sample_latent(mean: Tensor, log_variance: Tensor) -> Tensor:
    return mean + (log_variance / 2).exp() * torch.randn_like(mean)


class VaeTask(Task):
    model: VAE
    betas = 0.5, 0.999  # the authors', and the usual ones beside a discriminator

    def __init__(self, model: PaperSettings, latent_stride: int, settings: VaeTraining) -> None:
        super().__init__()
        self.latent_stride, self.settings = latent_stride, settings
        self.model, self.discriminator = VAE(model), patch_discriminator(model)
        self.perceptual = VggDistance.download() if settings.perceptual == "vgg" else PyramidDistance()

    def phase(self, step: int, steps: int) -> bool:
        """Whether the discriminator takes part."""
        return step >= steps * self.settings.epochs / (self.settings.epochs + self.settings.adversarial_epochs)

    def may_keep(self, step: int, steps: int) -> bool:
        # The adversarial loss trades squared error for sharpness, so the first phase would always win.
        return self.phase(step, steps) == self.phase(steps - 1, steps)

    def forward(self, batch: Tensors, phase: bool) -> Terms:
        shading, mask = vae_input(batch, self.latent_stride)
        mean, log_variance = self.model.encoder(shading)
        # Masked pixels are copied from the target, which hides them from every loss at once.
        decoded = torch.lerp(shading, self.model.decoder(sample_latent(mean, log_variance)), mask)
        terms = {
            "reconstruction": (decoded - shading).square().mean() / valid_share(mask),
            "kl": kl_divergence(mean, log_variance),
            "perceptual": self.perceptual(decoded, shading),
        }
        weights = self.settings
        loss = (
            terms["reconstruction"] + weights.kl_weight * terms["kl"] + weights.perceptual_weight * terms["perceptual"]
        )
        if phase:
            # Each side's loss reaches only its own weights, so one backward pass serves both.
            frozen = {name: parameter.detach() for name, parameter in self.discriminator.named_parameters()}
            terms["adversarial"] = softplus(-torch.func.functional_call(self.discriminator, frozen, decoded)).mean()
            real, fake = self.discriminator(shading), self.discriminator(decoded.detach())
            terms["discriminator"] = (softplus(-real).mean() + softplus(fake).mean()) / 2
            loss = loss + weights.adversarial_weight * (terms["adversarial"] + terms["discriminator"])
        return terms | {"loss": loss}

    def validate(self, model: nn.Module, batch: Tensors) -> tuple[Tensor, Tensor]:
        assert isinstance(model, VAE)
        shading, mask = vae_input(batch, self.latent_stride)
        decoded = model.decoder(model.encoder(shading)[0])
        enlarged = interpolate(decoded, size=batch.shading.shape[2:])
        return masked_mean((decoded - shading).square(), mask), (enlarged + 1) / 2
