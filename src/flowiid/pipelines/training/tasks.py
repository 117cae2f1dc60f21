"""What the loop trains. A task turns a batch into a loss, and says how to judge its weights."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, max_pool2d, softplus

from flowiid.models.config import ModelConfig
from flowiid.models.flow import interpolate, path_end
from flowiid.models.network import FlowIID
from flowiid.models.vae import VAE, patch_discriminator
from flowiid.pipelines.training import losses
from flowiid.pipelines.training.settings import FlowTraining, VaeTraining

Terms = dict[str, Tensor]


class Tensors(NamedTuple):
    albedo: Tensor
    shading: Tensor
    mask: Tensor

    @property
    def image(self) -> Tensor:
        return self.albedo * self.shading

    def vae_input(self, config: ModelConfig) -> tuple[Tensor, Tensor]:
        """Return the filled shading in [-1, 1], and its mask, at the resolution of the VAE."""
        shading = 2 * losses.fill_masked(self.shading, self.mask) - 1
        return avg_pool2d(shading, config.patch), avg_pool2d(self.mask, config.patch)


def sample_latent(mean: Tensor, log_variance: Tensor) -> Tensor:
    return mean + (log_variance / 2).exp() * torch.randn_like(mean)


class Task(nn.Module):
    model: nn.Module  # the part that is averaged and saved
    betas = 0.9, 0.999
    max_gradient_norm = float("inf")

    def phase(self, step: int, steps: int) -> bool:
        """Return the switch that `forward` gets at this step."""
        raise NotImplementedError

    def may_keep(self, step: int, steps: int) -> bool:
        return True

    def forward(self, batch: Tensors, phase: bool) -> Terms:
        """Return `loss`, and the terms that it is made of."""
        raise NotImplementedError

    def validate(self, model: nn.Module, batch: Tensors) -> tuple[Tensor, Tensor]:
        """Return the error of the averaged `model`, and its shading."""
        raise NotImplementedError


class VaeTask(Task):
    """Eq. 6, and in the second phase eq. 7 together with the discriminator's own loss."""

    model: VAE
    betas = 0.5, 0.999

    def __init__(self, config: ModelConfig, settings: VaeTraining) -> None:
        super().__init__()
        self.config, self.settings = config, settings
        self.model, self.discriminator = VAE(config), patch_discriminator(config)
        self.perceptual = losses.VggDistance.download() if settings.perceptual == "vgg" else losses.PyramidDistance()

    def phase(self, step: int, steps: int) -> bool:
        return step >= steps * self.settings.epochs / (self.settings.epochs + self.settings.adversarial_epochs)

    def may_keep(self, step: int, steps: int) -> bool:
        # The adversarial loss trades squared error for sharpness, so the first phase would always win.
        return self.phase(step, steps) == self.phase(steps - 1, steps)

    def forward(self, batch: Tensors, phase: bool) -> Terms:
        shading, mask = batch.vae_input(self.config)
        mean, log_variance = self.model.encoder(shading)
        # Masked pixels are copied from the target, which hides them from every loss at once.
        decoded = torch.lerp(shading, self.model.decoder(sample_latent(mean, log_variance)), mask)
        terms = {
            "reconstruction": (decoded - shading).square().mean() / mask.mean().clamp_min(1e-6),
            "kl": losses.kl_divergence(mean, log_variance),
            "perceptual": self.perceptual(decoded, shading),
        }
        weights = self.settings
        loss = (
            terms["reconstruction"] + weights.kl_weight * terms["kl"] + weights.perceptual_weight * terms["perceptual"]
        )
        if phase:
            frozen = {name: parameter.detach() for name, parameter in self.discriminator.named_parameters()}
            terms["adversarial"] = softplus(-torch.func.functional_call(self.discriminator, frozen, decoded)).mean()
            real, fake = self.discriminator(shading), self.discriminator(decoded.detach())
            terms["discriminator"] = (softplus(-real).mean() + softplus(fake).mean()) / 2
            loss = loss + weights.adversarial_weight * (terms["adversarial"] + terms["discriminator"])
        return terms | {"loss": loss}

    def validate(self, model: nn.Module, batch: Tensors) -> tuple[Tensor, Tensor]:
        assert isinstance(model, VAE)
        shading, mask = batch.vae_input(self.config)
        decoded = model.decoder(model.encoder(shading)[0])
        enlarged = torch.nn.functional.interpolate(decoded, size=batch.shading.shape[2:])
        return losses.masked_mean((decoded - shading).square(), mask), (enlarged + 1) / 2


class FlowTask(Task):
    """Eq. 2 on latents of the frozen VAE. A guided decoder is trained too, through the image loss."""

    model: FlowIID
    max_gradient_norm = 1.0

    def __init__(self, model: FlowIID, settings: FlowTraining) -> None:
        super().__init__()
        self.model, self.settings = model, settings
        self.frozen = [model.vae.encoder, model.vae.decoder.exit] if model.config.guided else [model.vae]
        for part in self.frozen:
            part.requires_grad_(False)

    def train(self, mode: bool = True) -> "FlowTask":
        super().train(mode)
        for part in self.frozen:
            part.eval()
        return self

    def phase(self, step: int, steps: int) -> bool:
        return (step + 1) % self.settings.random_time_every == 0

    def forward(self, batch: Tensors, phase: bool) -> Terms:
        model, image = self.model, batch.image
        latent = sample_latent(*model.vae.encoder(batch.vae_input(model.config)[0]))
        # Predicting the latent divides by 1 - t, so t stays clear of 1.
        t = torch.rand(len(image), device=image.device) * (phase * (0.95 if model.config.predicts == "latent" else 1))
        point, velocity = interpolate(torch.randn_like(latent), latent, t)
        features = model.encoder(image)
        predicted = model.velocity(point, t, features)
        error = predicted - velocity
        if model.config.predicts == "latent":  # weigh each time by the latent's error, which stays bounded
            error = error * (1 - t.view(-1, 1, 1, 1))
        terms = {"flow": losses.masked_mean(error.square(), max_pool2d(batch.mask, model.config.latent_stride))}
        loss = self.settings.flow_weight * terms["flow"]
        if self.settings.image_weight:
            shading = model.decode(path_end(point, predicted, t), features, image)
            terms["decomposition"] = losses.decomposition_error(shading, batch.shading, batch.albedo, batch.mask)
            terms["edges"] = losses.edge_error(shading, batch.shading, batch.mask)
            loss = loss + self.settings.image_weight * (terms["decomposition"] + terms["edges"])
        return terms | {"loss": loss}

    def validate(self, model: nn.Module, batch: Tensors) -> tuple[Tensor, Tensor]:
        config, (count, _, height, width) = self.model.config, batch.mask.shape
        shape = count, config.latent_channels, height // config.latent_stride, width // config.latent_stride
        shading = model(batch.image, torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(batch.mask))
        return losses.decomposition_error(shading, batch.shading, batch.albedo, batch.mask), losses.levelled(
            shading, batch.shading, batch.mask
        )
