"""The schema of params.yaml. Its defaults are the paper's, and a profile changes them."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, JsonValue, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from flowiid.common.settings import Settings, Versioned
from flowiid.data.data_settings import ConvertSettings, Recipe, RenderSettings, Share
from flowiid.models.architecture import AnyModelSettings, ModelSettings, architecture_of, changed_model, model_settings
from flowiid.models.inference import Inference
from flowiid.models.paper import PaperSettings
from flowiid.pipelines.layout import SCORES
from flowiid.training.training_settings import FlowTraining, VaeTraining

# Names become folders, stage names and words of a command.
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$", max_length=64)]


class SourceParams(Settings):
    kind: str
    recipe: dict[str, Any] = Field(default_factory=dict)  # changes to the common recipe
    max_rejected: Share = 0.1
    samples_per_shard: PositiveInt = 256
    optional: bool = False  # `flowiid run --profile` leaves it out if it has no path


class FlowVariant(Settings):
    seed: NonNegativeInt | None = None
    model: dict[str, Any] = Field(default_factory=dict)  # changes to the common model


class Finetune(Settings):
    base: Name
    source: Name
    inference: dict[str, Any] = Field(default_factory=dict)  # changes to the base model's


class OwnModel(Settings):
    """A model that the user's own command trains."""

    train: str  # a shell command, with {out}, and perhaps {shards} and the names of `params`
    method: str  # a SPEC without its name, in which {out} is the folder that training wrote
    sources: list[Name] | None = None  # null: those of the mix
    params: dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], JsonValue] = Field(default_factory=dict)
    code: list[str] = Field(default_factory=list)  # files and folders that it uses, beyond those that it names
    declare: dict[str, JsonValue] = Field(default_factory=dict)  # as in a method file


class Benchmark(Settings):
    protocol: Name  # a file in benchmarks/protocols
    data: Name
    source: str | None = None  # the data's kind, if the protocol leaves it open and `sources` does not list it
    extra: Name | None = None
    subset: bool = False
    methods: list[str] | None = None  # in place of the common ones
    models: list[Name] | None = None  # null: all of the workspace's
    inference: dict[str, Any] = Field(default_factory=dict)  # changes for our models, at no retraining
    keep_predictions: bool | None = None  # null: unless they are too large


class Sweep(Settings):
    model: Name
    steps: list[PositiveInt] = Field(min_length=1)


class Params(Versioned):
    format: int = 2
    plugins: list[str] = Field(default_factory=list)  # Python files that add sources, metrics or architectures
    renders: dict[Name, RenderSettings] = Field(default_factory=dict)
    sources: dict[Name, SourceParams] = Field(default_factory=dict)
    private_sources: dict[Name, SourceParams] = Field(default_factory=dict)
    recipe: Recipe = Recipe()
    mix: dict[Name, PositiveFloat] = Field(default_factory=dict)
    model: AnyModelSettings = PaperSettings()
    inference: Inference = Inference()
    launcher: str = ""
    vae: VaeTraining = VaeTraining()
    flow: FlowTraining = FlowTraining()
    finetune: FlowTraining = FlowTraining(steps=2000, learning_rate=1e-5)
    vaes: list[Name] = Field(default=["vae"], max_length=1)
    flows: dict[Name, FlowVariant] = Field(default_factory=dict)
    pretrained: dict[Name, str] = Field(default_factory=dict)
    finetunes: dict[Name, Finetune] = Field(default_factory=dict)
    own_models: dict[Name, OwnModel] = Field(default_factory=dict)
    methods: list[str] = Field(default_factory=list)
    benchmarks: dict[Name, Benchmark] = Field(min_length=1)
    sweeps: dict[Name, Sweep] = Field(default_factory=dict)

    @property
    def all_sources(self) -> dict[str, SourceParams]:
        return self.sources | self.private_sources

    @property
    def models(self) -> list[str]:
        """flowiid's own checkpoints."""
        return [*self.pretrained, *self.flows, *self.finetunes]

    def models_of(self, benchmark: str) -> list[str]:
        """Return the checkpoints and own models that a benchmark scores."""
        chosen = self.benchmarks[benchmark].models
        return [*self.models, *self.own_models] if chosen is None else chosen

    def methods_of(self, benchmark: str) -> list[str]:
        chosen = self.benchmarks[benchmark].methods
        return self.methods if chosen is None else chosen

    def sources_of(self, own_model: str) -> list[str]:
        chosen = self.own_models[own_model].sources
        return list(self.mix) if chosen is None else chosen

    @property
    def raw_datasets(self) -> list[str]:
        """The datasets that need a path on this machine."""
        benched = [name for benchmark in self.benchmarks.values() for name in (benchmark.data, benchmark.extra) if name]
        return [name for name in dict.fromkeys([*self.all_sources, *benched]) if name not in self.renders]

    @property
    def benched_renders(self) -> list[str]:
        benched = {name for benchmark in self.benchmarks.values() for name in (benchmark.data, benchmark.extra)}
        return [name for name in self.renders if name in benched]

    @property
    def result_folders(self) -> list[Path]:
        """Taken from the parameters and never from the disk, where stages that are switched off leave theirs."""
        return [
            SCORES / stage / name
            for stage, names in (("bench", self.benchmarks), ("sweep", self.sweeps))
            for name in names
        ]

    def conversion(self, name: str) -> ConvertSettings:
        source = self.all_sources.get(name, SourceParams(kind="folder"))
        recipe = Recipe.parse(self.recipe.plain() | source.recipe, f"sources.{name}.recipe")
        return ConvertSettings(recipe=recipe, **source.model_dump(exclude={"recipe", "optional"}))

    def kind_of(self, benchmark: str) -> str:
        return self.benchmarks[benchmark].source or self.conversion(self.benchmarks[benchmark].data).kind

    def base_of(self, name: str) -> str:
        """Return the flow or the pretrained model that a model goes back to."""
        for _ in range(len(self.finetunes) + 1):
            if name not in self.finetunes:
                return name
            name = self.finetunes[name].base
        raise ValueError(f"finetunes.{name} is its own base, through others")

    def variant(self, name: str) -> tuple[ModelSettings, FlowTraining]:
        variant = self.flows[name]
        training = self.flow if variant.seed is None else self.flow.model_copy(update={"seed": variant.seed})
        return model_settings(changed_model(self.model.plain(), variant.model), f"flows.{name}.model"), training

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        shards = [*self.renders, *self.sources, *self.private_sources]
        for names in (shards, [*self.vaes, *self.models, *self.own_models]):
            if repeated := {name for name in names if names.count(name) > 1}:
                raise ValueError(f"the name {min(repeated)} is used twice")
        references = [("mix", name, shards) for name in self.mix]
        for name, finetune in self.finetunes.items():
            bases = [model for model in self.models if model != name]
            references += [
                (f"finetunes.{name}.source", finetune.source, shards),
                (f"finetunes.{name}.base", finetune.base, bases),
            ]
        for name, sweep in self.sweeps.items():
            references += [("sweeps", name, list(self.benchmarks)), (f"sweeps.{name}.model", sweep.model, self.models)]
        for name in self.own_models:
            references += [(f"own_models.{name}.sources", source, shards) for source in self.sources_of(name)]
        for name in self.benchmarks:
            trained = [*self.models, *self.own_models]
            references += [(f"benchmarks.{name}.models", model, trained) for model in self.models_of(name)]
        for where, name, known in references:
            if name not in known:
                raise ValueError(f"{where} names {name}, which is not one of: {', '.join(known)}")
        architectures = [architecture_of(self.variant(name)[0]) for name in self.flows]
        if any(architecture.latent_stride for architecture in architectures) and self.vaes != ["vae"]:
            raise ValueError("flows need `vaes: [vae]`")
        if (self.vaes or self.flows) and not self.mix:
            raise ValueError("training needs a source in mix")
        for name in self.all_sources:
            self.conversion(name)
        for name in self.finetunes:
            self.base_of(name)
        for section in ("benchmarks", "finetunes"):
            for name, entry in getattr(self, section).items():
                Inference.parse(entry.inference, f"{section}.{name}.inference")
        return self
