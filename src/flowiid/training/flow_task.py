"""Trains a latent flow: eq. 2 on latents of the frozen VAE, and perhaps the image loss on what they decode to."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from flowiid.models.paper.flow import interpolate, path_end
from flowiid.models.paper.network import FlowIID
from flowiid.training.image_task import ImageTask
from flowiid.training.losses import masked_mean
from flowiid.training.task import Tensors, Terms
from flowiid.training.training_settings import FlowTraining
from flowiid.training.vae_task import sample_latent, vae_input

_LAST_TIME = 0.95  # for a network that predicts the latent, whose velocity divides by 1 − t


class FlowTask(ImageTask):
    model: FlowIID

    def __init__(self, model: FlowIID, latent_stride: int, settings: FlowTraining) -> None:
        super().__init__(model, settings)
        self.latent_stride = latent_stride
        for part in model.frozen():
            part.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for part in self.model.frozen():
            part.eval()
        return self

    def phase(self, step: int, steps: int) -> bool:
        """Whether this step trains at random times, and not at t = 0."""
        return (step + 1) % self.settings.random_time_every == 0

    def forward(self, batch: Tensors, phase: bool) -> Terms:
        model, image = self.model, batch.image
        predicts_latent = model.settings.predicts == "latent"
        latent = sample_latent(*model.vae.encoder(vae_input(batch, self.latent_stride)[0]))
        t = torch.rand(len(image), device=image.device) * (phase * (_LAST_TIME if predicts_latent else 1))
        point, velocity = interpolate(torch.randn_like(latent), latent, t)
        features = model.encoder(image)
        predicted = model.velocity(point, t, features)
        error = predicted - velocity
        if predicts_latent:  # weigh each time by the latent's error, which stays bounded
            error = error * (1 - t.view(-1, 1, 1, 1))
        flow = masked_mean(error.square(), max_pool2d(batch.mask, self.latent_stride))
        loss = self.settings.flow_weight * flow
        if not self.settings.image_weight:
            return {"flow": flow, "loss": loss}
        terms = self.image_terms(model.decode(path_end(point, predicted, t), features), batch)
        return {"flow": flow, **terms, "loss": loss + terms["loss"]}

    def shading(self, model: nn.Module, batch: Tensors) -> Tensor:
        count, _, height, width = batch.mask.shape
        shape = count, self.model.settings.latent_channels, height // self.latent_stride, width // self.latent_stride
        return model(batch.image, torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(batch.mask))
