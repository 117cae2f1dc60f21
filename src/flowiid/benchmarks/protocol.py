"""A protocol is a data file: which samples, how they are prepared, which metrics, and how they are averaged."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from flowiid.common.errors import FlowIIDError
from flowiid.common.files import digest
from flowiid.common.resources import TEMPLATE
from flowiid.common.settings import Settings, Versioned
from flowiid.data.settings import Recipe, Share

Component = Literal["albedo", "shading", "both"]
Average = Literal["arithmetic", "geometric", "scene"]
PROTOCOLS = TEMPLATE / "benchmarks" / "protocols"

# Each function of `metrics`, and the option that it takes.
_DEFINITIONS = {
    "mse": None,
    "rmse": None,
    "rmse_unscaled": None,
    "grosse_lmse": "window",
    "barron_lmse": None,
    "luo_lmse": None,
    "plain_mse": None,
    "plain_lmse": "window",
    "ssim": "data_range",
    "plain_ssim": "data_range",
    "dssim": None,
    "plain_dssim": None,
    "whdr": "delta",
}


class Metric(Settings):
    definition: str
    components: list[Component] = Field(default=["albedo", "shading"], min_length=1)
    window: int | None = Field(default=None, ge=2)
    data_range: PositiveFloat | None = None
    delta: NonNegativeFloat | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.definition not in _DEFINITIONS:
            raise ValueError(f"definition must be one of {', '.join(_DEFINITIONS)}")
        if stray := self.options.keys() - {_DEFINITIONS[self.definition]}:
            raise ValueError(f"{self.definition} takes no {min(stray)}")
        if self.definition == "whdr" and self.components != ["albedo"]:
            raise ValueError("whdr needs components: [albedo]")
        return self

    @property
    def options(self) -> dict[str, float]:
        return self.model_dump(exclude={"definition", "components"}, exclude_none=True)

    @property
    def needs_scale(self) -> bool:
        return self.definition.startswith("plain_") or self.definition.endswith("_unscaled")

    @property
    def higher_is_better(self) -> bool:
        return self.definition in ("ssim", "plain_ssim")


class Selection(Settings):
    split: Literal["train", "val", "test"] | None = "test"
    scenes: list[str] | None = None  # exactly these, and all must be there
    keys: list[str] | None = None  # the same, for samples
    views: list[str] | None = None  # with `scenes`: what follows a scene's name in each of its samples' keys
    dataset_size: PositiveInt | None = None  # frames in a whole copy, where no list says which
    required_scenes: list[str] = Field(default_factory=list)  # at least these
    # Scenes whose albedo maps correlate at least this much are one scene, and the first by name is kept.
    duplicates: Share | None = None
    skip_unusable: bool = False  # leave out, for every method, the frames that the recipe rejects


class Preparation(Settings):
    long_side: int | None = Field(default=None, ge=16, le=8192)
    square: int | None = Field(default=None, ge=16, le=8192)
    resampling: Literal["area", "antialiased"] = "area"
    # True shading is the dataset's file (or else image / albedo), the recipe's, or grey image / grey albedo.
    shading: Literal["given", "recipe", "ratio"] = "given"
    recipe: Recipe = Recipe(size=None)
    grey: bool = False
    masked: bool = True
    min_value: NonNegativeFloat = 0  # pixels with darker mean albedo or shading are masked
    max_shading: PositiveFloat | None = None  # pixels that reach it are left out of shading scores
    clip_predictions: bool = False
    # Each scene gets one albedo: its mean image over its mean predicted shading.
    pooled_albedo: bool = False


class Protocol(Versioned):
    name: str = Field(pattern=r"^\w[\w.-]*$")
    version: PositiveInt = 1
    description: str = ""
    source: str | None = None  # null: the user says which
    samples: Selection = Selection()
    prepare: Preparation = Preparation()
    metrics: dict[str, Metric] = Field(min_length=1)  # the first one ranks the table
    average: Average = "arithmetic"

    def fingerprint(self) -> str:
        # Without defaults, so that a setting added by a later release leaves stored results comparable.
        return digest(self.model_dump(mode="json", exclude={"description"}, exclude_defaults=True))


def protocol_path(name: str | Path, folder: Path = PROTOCOLS) -> Path:
    """Find a protocol by name, or take a path to the user's own."""
    for path in (folder / f"{name}.yaml", Path(name)):
        if path.is_file():
            return path
    known = ", ".join(sorted(path.stem for path in folder.glob("*.yaml")))
    raise FlowIIDError(f"{name} is neither a protocol file nor one of: {known}.")


def load_protocol(name: str | Path) -> Protocol:
    return Protocol.load(protocol_path(name))
