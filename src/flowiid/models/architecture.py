"""What flowiid knows of a kind of network. Describing one imports no torch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from flowiid.common.errors import FlowIIDError
from flowiid.common.registry import Registry
from flowiid.common.settings import Settings

if TYPE_CHECKING:
    from torch import nn


class ModelSettings(Settings):
    """The `model` section of params.yaml. An architecture adds its own fields, each with a default."""

    architecture: str


@dataclass(frozen=True)
class Architecture:
    """A network, its settings, and how it is trained and applied.

    A plain network maps N×3×H×W linear images to N×1×H×W positive shading, and learns from the image loss. A latent
    flow says its `latent_stride`, builds on `paper.network.FlowIID`, and learns by flow matching after its VAE.

    >>> flowiid.register(Architecture("small-cnn", SmallSettings, SmallNetwork))
    """

    name: str
    settings: type[ModelSettings]
    network: Callable[[Any], "nn.Module"]  # takes the settings
    side_multiple: int = 1  # images are padded to it, and crops must be a multiple of it
    latent_stride: int | None = None  # pixels to one latent cell, along a side
    brightest: float = 1.0  # its input is clipped here
    # The image loss is blind to scale. Shading that is learnt from it alone is levelled after the network.
    learns_scale: bool = False
    plugin: str | None = None  # the module that registered it, which may have set the network's arguments

    @property
    def code(self) -> tuple[object, ...]:
        return self.network, self.plugin

    def traits(self) -> dict[str, Any]:
        """Return all but its code."""
        return {name: value for name, value in vars(self).items() if not callable(value) and name != "plugin"}

    def noise_shape(self, settings: Any, count: int, height: int, width: int) -> tuple[int, ...] | None:
        """Return the shape of the noise that a flow takes beside N×3×H×W images."""
        stride = self.latent_stride
        return (count, settings.latent_channels, height // stride, width // stride) if stride else None


ARCHITECTURES: Registry[Architecture] = Registry("architecture", "flowiid.models", folders=True)


def architecture_of(settings: ModelSettings) -> Architecture:
    return ARCHITECTURES[settings.architecture]


def _named(values: Mapping[str, Any], default: str) -> dict[str, Any]:
    """Format 1 knew two architectures, and told them apart by `guided`."""
    rest = {name: value for name, value in values.items() if name != "guided"}
    if (guided := values.get("guided")) not in (None, False, True):
        raise FlowIIDError(f"model.guided is true or false, not {guided}.")
    implied = "lite" if guided else "paper" if guided is False else default
    return rest | {"architecture": implied if guided else values.get("architecture", implied)}


def changed_model(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Apply changes to a model's settings. Another architecture keeps only those of `base` that it has too."""
    base = _named(base, "paper")
    changes = _named(changes, base["architecture"])
    if changes["architecture"] != base["architecture"]:
        fields = ARCHITECTURES[str(changes["architecture"])].settings.model_fields
        base = {name: value for name, value in base.items() if name in fields}
    return base | changes


def model_settings(values: Any, origin: str = "model") -> Any:
    if not isinstance(values, dict):
        return values
    values = _named(values, "paper")
    return ARCHITECTURES[str(values["architecture"])].settings.parse(values, origin)


# A field that holds the settings of whichever architecture they name.
AnyModelSettings = Annotated[SerializeAsAny[ModelSettings], BeforeValidator(lambda values: model_settings(values))]
