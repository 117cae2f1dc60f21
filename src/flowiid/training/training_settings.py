"""Training settings. The defaults are the paper's."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from flowiid.common.errors import FlowIIDError
from flowiid.common.settings import Settings
from flowiid.data.data_settings import Augmentation, Recipe
from flowiid.models.architecture import ModelSettings, architecture_of


class Training(Settings):
    epochs: PositiveFloat = 250
    steps: PositiveInt | None = None  # replaces the number that the epochs give
    batch_size: PositiveInt = 32  # over all processes and accumulated passes
    accumulate: PositiveInt = 1
    optimizer: Literal["adam", "muon"] = "adam"
    learning_rate: PositiveFloat = 1e-4
    schedule: Literal["constant", "linear"] = "constant"
    ema: float = Field(default=0.999, ge=0, lt=1)
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    compile: Literal["auto"] | bool = "auto"
    validations: PositiveInt = 10  # in the whole run
    augment: Augmentation = Augmentation()
    seed: NonNegativeInt = 0


class VaeTraining(Training):
    epochs: PositiveFloat = 90
    adversarial_epochs: NonNegativeFloat = 200
    kl_weight: NonNegativeFloat = 0.005
    perceptual: Literal["vgg", "pyramid"] = "vgg"
    perceptual_weight: NonNegativeFloat = 1.0
    adversarial_weight: NonNegativeFloat = 0.1


class FlowTraining(Training):
    # One step in this many trains at a random time. The rest train at t = 0, all that one-step sampling asks for.
    random_time_every: PositiveInt = 2
    flow_weight: NonNegativeFloat = 1.0
    # Weight of a loss on the decoded shading and its albedo. The paper has none.
    image_weight: NonNegativeFloat = 0.0
    # Training scenes to hold back for validation, for a dataset that has no such split.
    validation_scenes: list[str] = Field(default_factory=list)


def require_grey(recipe: Recipe, origin: object) -> None:
    if recipe.shading != "grey":
        raise FlowIIDError(
            f"{origin} has RGB shading, and flowiid's own networks learn grey shading. Convert it as grey."
        )


def require_trainable(model: ModelSettings, settings: Training, section: str) -> None:
    architecture = architecture_of(model)
    if settings.augment.crop % architecture.side_multiple:
        raise FlowIIDError(f"{section}.augment.crop must be a multiple of {architecture.side_multiple} for this model.")
    if isinstance(settings, FlowTraining) and not settings.image_weight and not architecture.learns_scale:
        raise FlowIIDError(
            f"A {architecture.name} model learns through the image loss. Set {section}.image_weight above 0."
        )
