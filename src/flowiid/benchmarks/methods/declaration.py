"""What a method says of itself, whatever its kind. Nothing here can name code."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from flowiid.common.resources import TEMPLATE
from flowiid.common.settings import Settings, as_list, read_yaml
from flowiid.imaging.color import AnyColorSpace, ColorSpace
from flowiid.models.checkpoint import Provenance

Component = Literal["albedo", "shading", "residual"]
# The components in the order that they are returned; or for each its key, index, ONNX output or pattern of file names.
OutputNames = list[Component] | dict[Component, str]
Names = Annotated[list[str], BeforeValidator(as_list)]
Paths = Annotated[list[Path], BeforeValidator(as_list)]

# Ways to give a prediction other than as it is. docs/methods.md explains each, and `forms.py` reads them.
Form = Literal[
    "as-is",
    "padded",
    "padded-around",
    "padded-before",
    "cropped",
    "cropped-around",
    "letterboxed",
    "letterboxed-around",
    "zoomed",
    "transposed",
    "upside-down",
    "mirrored",
    "turned-left",
    "turned-right",
    "bgr",
    "signed",
    "log",
    "log-albedo",
    "log-shading",
    "inverse-shading",
    "reciprocal-shading",
    "swapped",
]
_SPACES = "input_space", "output_space"


@cache
def layouts() -> dict[str, dict[str, Any]]:
    """Return what published methods would declare, by name."""
    return read_yaml(TEMPLATE / "benchmarks" / "layouts.yaml")


class Description(Settings):
    """The facts that change no prediction."""

    display_name: str | None = None
    citation: str | None = None
    trained_on: Names = Field(default_factory=list)
    training_scenes: dict[str, Names] = Field(default_factory=dict)  # by source
    training_shards: Paths = Field(default_factory=list)
    provenance: Provenance | None = None  # a record of its training data's contents, which is surer than names
    finetuned: bool = False
    parameters: int | None = Field(default=None, ge=0)
    free_scale: bool = False  # its albedo and shading are right only up to a factor


class Declaration(Description):
    """Those facts, and how the method is fed and read."""

    color_space: AnyColorSpace | None = None  # of both its input and its outputs
    input_space: AnyColorSpace | None = None
    output_space: AnyColorSpace | dict[Component, AnyColorSpace] | None = None
    input_format: Literal["exr", "npy", "png"] | None = None  # of the files that a command gets
    side_multiple: int | None = Field(default=None, ge=1, le=1024)  # its input is padded to this
    outputs: Annotated[OutputNames, BeforeValidator(as_list)] = Field(default_factory=list)
    form: Annotated[list[Form], BeforeValidator(as_list)] = Field(default_factory=list)
    multi_image: bool = False
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    weights_key: str | None = None  # where a file holds several sets of weights, such as `model` and `ema`
    version: str | None = None
    files: Paths = Field(default_factory=list)  # that it loads
    # Integer files were each exposed for the eye, as `decompose` writes PNGs. Floats beside them are exact.
    rescaled: bool = False

    @model_validator(mode="before")
    @classmethod
    def _with_layout(cls, values: Any) -> Any:
        if not isinstance(values, dict) or "layout" not in values:
            return values
        own = {name: value for name, value in values.items() if name != "layout"}
        if (layout := layouts().get(str(values["layout"]).lower())) is None:
            raise ValueError(f"the layout {values['layout']} is not one of: {', '.join(layouts())}")
        return {name: value for name, value in layout.items() if not ("color_space" in own and name in _SPACES)} | own

    def changed(self, other: Self) -> Self:
        """Return this with all that `other` states in its place."""
        replaced = dict.fromkeys(_SPACES) if other.color_space else {}
        return self.model_copy(update=replaced | {name: getattr(other, name) for name in other.model_fields_set})

    def starting_at(self, folder: Path) -> Self:
        """Return this with its paths taken from `folder`."""
        stated = self.model_fields_set & {"files", "training_shards"}
        return self.model_copy(update={name: [folder / p.expanduser() for p in getattr(self, name)] for name in stated})

    def behaviour(self) -> dict[str, Any]:
        """Return what is stated that can change a prediction. Files count by their contents, so they are left out."""
        return self.model_dump(mode="json", exclude={*Description.model_fields, "files"}, exclude_defaults=True)

    def description(self) -> dict[str, Any]:
        """Return the other facts, without this machine's paths."""
        names = Description.model_fields.keys() - {"training_shards"}
        return self.model_dump(mode="json", include=names, exclude_defaults=True)

    @property
    def states_a_space(self) -> bool:
        return bool(self.color_space or self.input_space or self.output_space)

    @property
    def seen_space(self) -> ColorSpace:
        return self.input_space or self.color_space or "linear"

    def space_of(self, component: str) -> ColorSpace | None:
        spaces: Any = self.output_space
        return (spaces.get(component) if isinstance(spaces, dict) else spaces) or self.color_space


@dataclass(frozen=True)
class Stated:
    """What the user says of a method, beside what it says of itself."""

    facts: Declaration = field(default_factory=Declaration)  # of this method, by name
    spaces: Declaration = field(default_factory=Declaration)  # of every method that states no colour space
    srgb: ColorSpace = "srgb"  # what that stands for, to a method that is shown the protocol's own codes

    def over(self, own: Declaration, shown: ColorSpace | None = None) -> Declaration:
        """`shown` is the space that its inputs were in, where that is on record."""
        declaration = own.changed(self.facts)
        declaration = declaration if declaration.states_a_space else declaration.changed(self.spaces)
        if (shown or declaration.seen_space) == "linear":
            return declaration

        def meant(space: Any) -> Any:
            if isinstance(space, dict):
                return {component: meant(own) for component, own in space.items()}
            return self.srgb if space == "srgb" else space

        stated = (name for name in ("color_space", *_SPACES) if getattr(declaration, name))
        return declaration.model_copy(update={name: meant(getattr(declaration, name)) for name in stated})
