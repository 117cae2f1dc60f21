"""A protocol is a data file: which samples, how they are prepared, which metrics, and how they are averaged."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from flowiid.benchmarks.metrics import MetricFacts, get_metric
from flowiid.benchmarks.metrics.views import View
from flowiid.common.errors import FlowIIDError
from flowiid.common.files import digest
from flowiid.common.resources import TEMPLATE
from flowiid.common.settings import Settings, Versioned
from flowiid.data.data_settings import Recipe, Share

Part = Literal["albedo", "shading", "residual", "both"]  # a component, or the mean of albedo's and shading's figures
Average = Literal["arithmetic", "geometric", "scene"]
_MAX_LISTED = 10**6
PROTOCOLS = TEMPLATE / "benchmarks" / "protocols"


class Measure(Settings):
    """A protocol's use of a metric. Any further setting is one of that metric's options."""

    model_config = ConfigDict(extra="allow")

    definition: str
    components: list[Part] = Field(default=["albedo", "shading"], min_length=1)
    view: View | dict[Part, View] | None = None  # what is done to truth and prediction first, perhaps by component

    @model_validator(mode="before")
    @classmethod
    def _without_unset(cls, values: Any) -> Any:
        return (
            {name: value for name, value in values.items() if value is not None} if isinstance(values, dict) else values
        )

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    def view_of(self, component: Any) -> View | None:
        return self.view.get(component) if isinstance(self.view, dict) else self.view


class Selection(Settings):
    split: Literal["train", "val", "test"] | None = "test"
    scenes: list[str] | None = None  # exactly these, and all must be there
    keys: list[str] | None = None  # the same, for samples
    frames: dict[str, str] | None = None  # the same, in short: {"a/frame.####": "0-70,72"}
    folds: dict[str, list[str]] | None = None  # scenes. Each fold is averaged by itself, and all count alike
    several_lights: bool = False  # only the views that have several lights, with or without a truth
    views: list[str] | None = None  # with `scenes`: what follows a scene's name in each of its samples' keys
    dataset_size: PositiveInt | None = None  # frames in a whole copy, where no list says which
    required_scenes: list[str] = Field(default_factory=list)  # at least these
    # Scenes whose albedo maps correlate at least this much are one scene, and the first by name is kept.
    duplicates: Share | None = None
    skip_unusable: bool = False  # leave out, for every method, the frames that the recipe rejects

    def listed_keys(self) -> list[str] | None:
        """Return the keys of exactly the samples that are wanted, if they are listed."""
        if self.frames is not None:
            return [*(self.keys or ()), *_numbered(self.frames)]
        if self.scenes is not None and self.views is not None:
            return [scene + view for scene in self.scenes for view in self.views]
        return self.keys


def _numbered(frames: dict[str, str]) -> list[str]:
    keys: list[str] = []
    for pattern, numbers in frames.items():
        parts = re.fullmatch(r"([^#]*)(#+)([^#]*)", pattern)
        spans = [re.fullmatch(r"\s*(\d{1,9})(?:-(\d{1,9}))?\s*", span) for span in numbers.split(",")]
        if not parts or not all(spans):
            raise FlowIIDError(f'samples.frames: {pattern} needs the form "frame.####": "0-70,72".')
        for span in (range(int(span[1]), int(span[2] or span[1]) + 1) for span in spans if span):
            if len(keys) + len(span) > _MAX_LISTED:
                raise FlowIIDError(f"samples.frames lists more than the limit of {_MAX_LISTED:,} samples.")
            keys += [f"{parts[1]}{number:0{len(parts[2])}d}{parts[3]}" for number in span]
    return keys


class Preparation(Settings):
    long_side: int | None = Field(default=None, ge=16, le=8192)
    square: int | None = Field(default=None, ge=16, le=8192)
    max_side: int | None = Field(default=None, ge=16, le=8192)  # only larger images are resized
    resampling: Literal["area", "antialiased"] = "area"
    # True shading is the dataset's file (or else image / albedo), the recipe's, or grey image / grey albedo.
    # `stored` derives none, and brings what the dataset has into [0, 1] as Marigold does.
    shading: Literal["given", "recipe", "ratio", "stored"] = "given"
    exposure: PositiveFloat | None = None  # where the 90th percentile of the input's brightness is put
    # The input is cut to 8-bit codes in gamma 2.2. A method that takes sRGB gets those very codes.
    input_codes: bool = False
    recipe: Recipe = Recipe(size=None)
    grey: bool = False
    masked: bool = True
    min_value: NonNegativeFloat = 0  # pixels with darker mean albedo or shading are masked
    max_shading: PositiveFloat | None = None  # pixels that reach it are left out of shading scores
    skip_black_albedo: bool = False  # pixels whose true albedo is 0 are left out of albedo scores
    erode: int = Field(default=0, ge=0, le=64)  # this many pixels at the mask's edge are shown, and not scored
    clip_predictions: bool = False
    levelled: bool = True  # a method with a free scale is levelled, if scale is scored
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

    @property
    def levels(self) -> bool:
        return self.prepare.levelled and self.scores_scale

    @property
    def compares_lights(self) -> bool:
        return any(get_metric(measure.definition).given == "lights" for measure in self.metrics.values())

    def absent_metrics(self) -> dict[str, str]:
        """Return why this machine cannot compute some of the metrics, by their names."""
        reasons = {name: get_metric(measure.definition).why_absent() for name, measure in self.metrics.items()}
        return {name: reason for name, reason in reasons.items() if reason}

    def without(self, names: Collection[str]) -> "Protocol":
        return self.model_copy(update={"metrics": {n: m for n, m in self.metrics.items() if n not in names}})

    def metric_facts(self) -> dict[str, MetricFacts]:
        return {name: get_metric(measure.definition).facts for name, measure in self.metrics.items()}


def _folders(workspace: Path | None) -> list[Path]:
    return [*([workspace / "benchmarks" / "protocols"] if workspace else []), PROTOCOLS]


def protocol_names(workspace: Path | None = None) -> list[str]:
    return sorted({path.stem for folder in _folders(workspace) for path in folder.glob("[!.]*.yaml")})


def load_protocol(name: str | Path, workspace: Path | None = None) -> Protocol:
    """Load a protocol by its path or its name, and check its metrics. A workspace's own come before ours."""
    places = *(folder / f"{name}.yaml" for folder in _folders(workspace)), Path(name)
    if (path := next((path for path in places if path.is_file()), None)) is None:
        raise FlowIIDError(f"{name} is neither a protocol file nor one of: {', '.join(protocol_names(workspace))}.")
    protocol = Protocol.load(path)
    measures = {name: _checked(measure, f"{path}: metrics.{name}") for name, measure in protocol.metrics.items()}
    return protocol.model_copy(update={"metrics": measures})


def _checked(measure: Measure, origin: str) -> Measure:
    try:
        metric = get_metric(measure.definition)
    except FlowIIDError as error:
        raise FlowIIDError(f"{origin}: {error}") from error
    if metric.given != "truth" and (measure.components != ["albedo"] or measure.view):
        raise FlowIIDError(f"{origin}: {measure.definition} needs components: [albedo], and takes no view.")
    options = metric.checked_options(measure.options, origin)
    return Measure(definition=measure.definition, components=measure.components, view=measure.view, **options)
