"""What a method is to the runner."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pydantic import Field

from flowiid.common.settings import Settings
from flowiid.imaging.color import Image, Mask


class Prediction(NamedTuple):
    albedo: Image | None
    shading: Image | None


@dataclass(frozen=True)
class Query:
    """All that a method sees of a sample. It holds no truth."""

    key: str
    image: Image
    mask: Mask
    lights: list[Image]  # the scene under its other lights, if the method declares `multi_image`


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


Predictor = Callable[[Query], Prediction]


@dataclass(frozen=True)
class Method:
    name: str
    declaration: Declaration
    # Changes whenever the predictions could. None: nobody can tell, so the scores are never reused.
    fingerprint: str | None
    load: Callable[[], Predictor]  # called only if the scores are not already known
    precomputed: bool = False  # the predictor only reads files, so it is not timed
    settings: dict[str, Any] | None = None
