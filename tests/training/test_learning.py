"""Training must learn, and the flow must run from noise to the data."""

from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from torch import nn

from flowiid.data.loader import Portion
from flowiid.data.shards import ShardFolder
from flowiid.models.paper.flow import interpolate, path_end, velocity_towards
from flowiid.models.paper.network import FlowIID
from flowiid.pipelines.profiles import load_profile
from flowiid.training.flow_task import FlowTask
from flowiid.training.loop import Trainer, make_accelerator
from flowiid.training.losses import kl_divergence, masked_mean
from flowiid.training.optimizers import learning_rate, update_average
from flowiid.training.task import Task, Tensors
from flowiid.training.training_settings import FlowTraining, Training
from flowiid.training.vae_task import VaeTask, sample_latent


class Bowl(Task):
    """Its loss is least where every weight is 1."""

    def __init__(self):
        super().__init__()
        self.model = nn.Conv2d(8, 8, 1)
        nn.init.zeros_(self.model.weight)
        self.steps_seen, self.errors = [], None

    def phase(self, step, steps):
        self.steps_seen.append(step)
        return False

    def forward(self, batch, phase):
        return {"loss": sum((weight - 1).square().mean() for weight in self.model.parameters())}

    def validate(self, model, batch):
        return torch.tensor(self.errors.pop(0)), batch.shading


def train(task, shards, steps, validating=False, **settings):
    settings = Training.parse({"batch_size": 2, "augment": {"crop": 16}, "precision": "float32"} | settings, "test")
    folder = ShardFolder(shards)
    trainer = Trainer(task, settings, steps, make_accelerator(), Path("state.pt"), Mock())
    return trainer.run(
        "test", [Portion(folder, folder.rows("train"))], [Portion(folder, folder.rows("val"))] * validating
    )


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_each_optimiser_descends_to_the_minimum(shards, optimizer):
    outcome = train(Bowl(), shards, 150, optimizer=optimizer, learning_rate=0.4, schedule="linear")
    for weight in outcome.best_weights.values():
        torch.testing.assert_close(weight, torch.ones_like(weight), atol=0.05, rtol=0)


def test_a_resumed_run_takes_only_the_steps_that_are_left(shards):
    train(Bowl(), shards, 3)
    train(task := Bowl(), shards, 5)
    assert task.steps_seen == [3, 4]


def test_the_weights_with_the_least_validation_error_are_kept(shards):
    (task := Bowl()).errors = [0.5, 0.25, 0.75]
    outcome = train(task, shards, 3, validating=True, validations=3, learning_rate=0.1, ema=0)
    assert outcome.best_error == 0.25
    assert outcome.best_weights["weight"].mean() == pytest.approx(0.2, abs=0.005)  # Adam's first steps are its rate


def test_the_schedule_and_the_average():
    rates = [learning_rate(Training(learning_rate=1, schedule="linear"), step, 2000) for step in (0, 49, 1000, 1999)]
    assert rates == pytest.approx([0.01, 0.5, 0.5, 0.0005])
    update_average(average := [torch.zeros(1)], [torch.ones(1)], 0.75, 10**6)
    assert average[0].item() == 0.25


def test_the_path_runs_from_noise_to_the_latent():
    noise, latent = torch.randn(2, 3, 2, 4, 4, generator=torch.Generator().manual_seed(0))
    t = torch.tensor([0, 0.25, 0.9])
    point, velocity = interpolate(noise, latent, t)
    torch.testing.assert_close(point[0], noise[0])
    torch.testing.assert_close((interpolate(noise, latent, t + 0.05)[0] - point) / 0.05, velocity, atol=1e-4, rtol=0)
    torch.testing.assert_close(path_end(point, velocity, t), latent)
    torch.testing.assert_close(velocity_towards(point, latent, t), velocity, atol=1e-4, rtol=0)


@pytest.mark.parametrize("predicts", ["velocity", "latent"])
def test_a_perfect_unet_has_no_flow_loss_and_samples_the_latent(predicts):
    torch.manual_seed(0)
    network = FlowIID(load_profile("tiny", Path()).model.model_copy(update={"predicts": predicts}))
    latent, batch = torch.randn(2, 8, 4, 4), Tensors(*(torch.ones(2, channels, 32, 32) for channels in (3, 1, 1)))
    network.vae.encoder.forward = lambda _: (latent, torch.full_like(latent, -100))
    network.unet.forward = lambda x, t, _: latent if predicts == "latent" else (latent - x) / (1 - t.view(-1, 1, 1, 1))
    task = FlowTask(network, 8, FlowTraining()).train()
    assert max(task(batch, phase)["loss"] for phase in (False, True)) < 1e-8
    assert not network.vae.training
    assert not any(weight.requires_grad for weight in network.vae.parameters())
    for steps in (1, 4):
        torch.testing.assert_close(network(batch.image, torch.randn_like(latent), steps), network.decode(latent, None))


def test_the_discriminator_learns_to_favour_the_real_and_the_vae_to_fool_it():
    torch.manual_seed(0)
    params = load_profile("tiny", Path())
    task = VaeTask(params.model, 8, params.vae)
    task.discriminator = nn.Sequential(nn.Conv2d(1, 1, 1))
    nn.init.ones_(task.discriminator[0].weight), nn.init.zeros_(task.discriminator[0].bias)
    task.model.decoder.forward = lambda _: -torch.ones(2, 1, 32, 32)
    terms = task(Tensors(*(torch.ones(2, channels, 32, 32) for channels in (3, 1, 1))), True)
    # The real shading gets the logit 1, and the decoded one −1.
    assert terms["discriminator"].item() == pytest.approx(-torch.tensor(1.0).sigmoid().log().item(), abs=1e-5)
    assert terms["adversarial"].item() == pytest.approx(-torch.tensor(-1.0).sigmoid().log().item(), abs=1e-5)
    assert terms["reconstruction"].item() == pytest.approx(4)


def test_the_vaes_terms_are_those_of_their_definitions():
    torch.manual_seed(0)
    mean, deviation = torch.tensor([0.5, -2.0]), torch.tensor([0.3, 2.0])
    normal, log_variance = torch.distributions.Normal, 2 * deviation.log()
    expected = torch.distributions.kl_divergence(normal(mean, deviation), normal(0, 1)).mean()
    torch.testing.assert_close(kl_divergence(mean, log_variance), expected)
    torch.testing.assert_close(sample_latent(mean.expand(10**5, 2), log_variance).std(0), deviation, rtol=0.01, atol=0)
    assert masked_mean(torch.tensor([1.0, 3.0, 99.0]), torch.tensor([1.0, 1.0, 0.0])) == pytest.approx(2)
