"""A protocol is a data file: which samples, how they are prepared, which metrics, and how they are averaged."""

from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from flowiid.benchmarks.metrics import MetricFacts, get_metric
from flowiid.common.errors import FlowIIDError
from flowiid.common.files import digest
from flowiid.common.resources import TEMPLATE
from flowiid.common.settings import Settings, Versioned
from flowiid.data.data_settings import Recipe, Share

Part = Literal["albedo", "shading", "residual", "both"]  # a component, or the mean of albedo's and shading's figures
Average = Literal["arithmetic", "geometric", "scene"]
PROTOCOLS = TEMPLATE / "benchmarks" / "protocols"


class Measure(Settings):
    """A protocol's use of a metric. Any further setting is one of that metric's options."""

    model_config = ConfigDict(extra="allow")

    definition: str
    components: list[Part] = Field(default=["albedo", "shading"], min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _without_unset(cls, values: Any) -> Any:
        return (
            {name: value for name, value in values.items() if value is not None} if isinstance(values, dict) else values
        )

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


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
    metrics: dict[str, Measure] = Field(min_length=1)  # the first one ranks the table
    average: Average = "arithmetic"

    def fingerprint(self) -> str:
        # Without defaults, so that a setting added by a later release leaves stored results comparable.
        return digest(self.model_dump(mode="json", exclude={"description"}, exclude_defaults=True))

    def extends(self, other: "Protocol") -> bool:
        """Whether it gives every figure that `other` does."""
        same = all(getattr(self, part) == getattr(other, part) for part in ("samples", "prepare", "average"))
        return same and all(self.metrics.get(name) == measure for name, measure in other.metrics.items())

    @property
    def scores_scale(self) -> bool:
        """Whether a prediction twice as bright would get another figure."""
        prepare, metrics = self.prepare, self.metric_facts().values()
        return prepare.clip_predictions or prepare.pooled_albedo or any(facts.scores_scale for facts in metrics)

    def metric_facts(self) -> dict[str, MetricFacts]:
        return {name: get_metric(measure.definition).facts for name, measure in self.metrics.items()}


def load_protocol(name: str | Path, workspace: Path | None = None) -> Protocol:
    """Load a protocol by its path or its name, and check its metrics. A workspace's own come before ours."""
    folders = [*([workspace / "benchmarks" / "protocols"] if workspace else []), PROTOCOLS]
    path = next(
        (path for path in (*(folder / f"{name}.yaml" for folder in folders), Path(name)) if path.is_file()), None
    )
    if path is None:
        known = ", ".join(sorted({path.stem for folder in folders for path in folder.glob("*.yaml")}))
        raise FlowIIDError(f"{name} is neither a protocol file nor one of: {known}.")
    protocol = Protocol.load(path)
    measures = {name: _checked(measure, f"{path}: metrics.{name}") for name, measure in protocol.metrics.items()}
    return protocol.model_copy(update={"metrics": measures})


def _checked(measure: Measure, origin: str) -> Measure:
    try:
        metric = get_metric(measure.definition)
    except FlowIIDError as error:
        raise FlowIIDError(f"{origin}: {error}") from error
    if metric.judged and measure.components != ["albedo"]:
        raise FlowIIDError(f"{origin}: {measure.definition} needs components: [albedo].")
    options = metric.checked_options(measure.options, origin)
    return Measure(definition=measure.definition, components=measure.components, **options)
