"""What a method is, whatever its kind. Each module here is one kind, and `spec` tells them apart."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from flowiid.common.registry import Registry
from flowiid.common.settings import Settings, as_list
from flowiid.data.sample import Components
from flowiid.imaging.color import AnyColorSpace, ColorSpace, Image, Mask
from flowiid.imaging.resize import Size
from flowiid.models.checkpoint import Provenance

if TYPE_CHECKING:
    from flowiid.benchmarks.selection import TestSet


@dataclass(frozen=True)
class Query:
    """All that a method sees of a sample. It holds no truth."""

    key: str
    image: Image
    mask: Mask
    lights: list[Image] = field(default_factory=list)  # the scene under each light, for a `multi_image` method


# Ways to give a prediction other than as it is. docs/methods.md explains each, and `forms.py` reads them.
Form = Literal[
    "as-is",
    "padded",
    "padded-around",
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
    "log-shading",
    "inverse-shading",
    "reciprocal-shading",
    "swapped",
]


class Declaration(Settings):
    """What a method says of itself."""

    color_space: AnyColorSpace | None = None  # of both its input and its outputs
    input_space: AnyColorSpace | None = None
    output_space: AnyColorSpace | dict[Literal["albedo", "shading", "residual"], AnyColorSpace] | None = None
    form: Annotated[list[Form], BeforeValidator(as_list)] = Field(default_factory=list)
    free_scale: bool = False  # its albedo and shading are right only up to a factor
    trained_on: Annotated[list[str], BeforeValidator(as_list)] = Field(default_factory=list)
    training_scenes: dict[str, Annotated[list[str], BeforeValidator(as_list)]] = Field(
        default_factory=dict
    )  # by source
    provenance: Provenance | None = None  # a checkpoint's own record, which is surer than names
    finetuned: bool = False
    multi_image: bool = False
    parameters: int | None = Field(default=None, ge=0)
    version: str | None = None
    files: Annotated[list[Path], BeforeValidator(as_list)] = Field(default_factory=list)  # that a callable loads
    # Integer files were each exposed for the eye, as `decompose` writes PNGs. Floats beside them are exact.
    rescaled: bool = False

    def changed(self, other: Self) -> Self:
        """Return this with all that `other` states in its place."""
        replaced = {"input_space": None, "output_space": None} if other.color_space else {}
        return self.model_copy(update=replaced | {name: getattr(other, name) for name in other.model_fields_set})

    @property
    def states_a_space(self) -> bool:
        return bool(self.color_space or self.input_space or self.output_space)

    def space_of(self, component: str) -> ColorSpace | None:
        spaces: Any = self.output_space
        return (spaces.get(component) if isinstance(spaces, dict) else spaces) or self.color_space


@dataclass(frozen=True)
class Stated:
    """What the user says of a method, beside what it says of itself."""

    facts: Declaration = field(default_factory=Declaration)  # of this method, by name
    spaces: Declaration = field(default_factory=Declaration)  # of every method that states no colour space

    def over(self, own: Declaration) -> Declaration:
        declaration = own.changed(self.facts)
        return declaration if declaration.states_a_space else declaration.changed(self.spaces)


Predictor = Callable[[Query], Components]
Reader = Callable[[str, Size], Components]  # takes a sample's key, and the size of its input


@dataclass(frozen=True)
class Method:
    """Image and mask in, components out. It has either `load` or, if its predictions exist already, `open`."""

    declaration: Declaration
    # Changes whenever the predictions could. None: nobody can tell, so they are never reused.
    identity: str | None
    load: Callable[[], Predictor] | None = None  # called only when a prediction is needed
    open: Callable[["TestSet"], Reader] | None = None
    settings: dict[str, Any] | None = None


@dataclass(frozen=True)
class BuiltIn:
    make: Callable[[], Method]


# Ours, and the callables of installed packages.
METHODS: Registry[BuiltIn | Callable[..., Any]] = Registry("method", __name__)
