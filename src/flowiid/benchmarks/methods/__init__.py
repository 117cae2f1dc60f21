"""What a method is, whatever its kind. Each module here is one kind, and `spec` tells them apart."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from flowiid.common.registry import Registry
from flowiid.common.settings import Settings
from flowiid.data.sample import Components
from flowiid.imaging.color import Image, Mask

if TYPE_CHECKING:
    from flowiid.benchmarks.selection import TestSet


@dataclass(frozen=True)
class Query:
    """All that a method sees of a sample. It holds no truth."""

    key: str
    image: Image
    mask: Mask
    lights: list[Image] = field(default_factory=list)  # the scene under each light, for a `multi_image` method


class Declaration(Settings):
    """What a method says of itself."""

    color_space: Literal["srgb", "linear"] | None = None
    trained_on: list[str] = Field(default_factory=list)
    training_scenes: dict[str, list[str]] = Field(default_factory=dict)  # by source
    finetuned: bool = False
    multi_image: bool = False
    parameters: int | None = Field(default=None, ge=0)
    version: str | None = None
    # Integer files were each exposed for the eye, as `decompose` writes PNGs. Floats beside them are exact.
    rescaled: bool = False


Predictor = Callable[[Query], Components]
Reader = Callable[[str], Components]  # takes a sample's key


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
