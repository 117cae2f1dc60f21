"""A stage's stamp is all that decides its output, beside the stages before it: settings, code and raw data.

Settings are written as the stage will use them, after every default and change has been applied. So whichever way a
value comes to differ, the stage reruns, and a value that the stage does not use reruns nothing.
"""

import json
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from flowiid.benchmarks.methods.spec import named_targets, resolve, rows_of
from flowiid.benchmarks.protocol import load_protocol
from flowiid.benchmarks.selection import list_samples, scoring_code
from flowiid.common.code import code_hashes
from flowiid.common.errors import FlowIIDError, NotOnThisMachine, some
from flowiid.common.files import digest, json_text
from flowiid.common.hashes import content_hashes
from flowiid.common.resources import PACKAGE, TEMPLATE
from flowiid.data.sample import Frame
from flowiid.data.sources import Source, list_frames
from flowiid.models.architecture import ModelSettings, architecture_of, model_settings
from flowiid.models.checkpoint import Checkpoint
from flowiid.models.inference import Inference
from flowiid.models.paper import vae_settings
from flowiid.pipelines.layout import STAMPS
from flowiid.pipelines.own_models import method_stamp, training_stamp
from flowiid.pipelines.params import Params
from flowiid.pipelines.raw_paths import raw_folder
from flowiid.pipelines.splits import source_of
from flowiid.training.training_settings import Training, require_grey, require_trainable

Stamp = dict[str, Any]
# Takes a stamp's name and one of its fields. Returns what it last held, or None.
Earlier = Callable[[str, str], Any]

_BULK = ".exr", ".hdf5"  # a corpus's images


def stamp_path(name: str) -> Path:
    """`name` is a stage's kind, and for most kinds a slash and its item."""
    return STAMPS / f"{name}.json"


def on_disk(name: str, field: str) -> Any:
    try:
        return json.loads(stamp_path(name).read_bytes()).get(field)
    except (FileNotFoundError, ValueError):  # a merge can leave one damaged; it is then worked out anew
        return None


def stamp_texts(params: Params, paths: Mapping[str, Path], earlier: Earlier = on_disk) -> dict[Path, str]:
    """Work out every stamp, and on the way find the mistakes that can be seen before any stage runs."""
    return {stamp_path(name): json_text(stamp) for name, stamp in _Stamps(params, paths, earlier).all()}


def _code(stage: str, *more: Any) -> dict[str, str]:
    return code_hashes(f"flowiid.pipelines.stages:{stage}", *more)


def _frames_digest(source: Source, frames: Iterable[Frame], *more: object) -> str:
    """Hash a dataset as its source lists it. Files that the source passes over do not count."""
    listed = list(frames)
    files = {file for frame in listed for file in frame.files.values()}
    bulk = {file for file in files if source.corpus and file.suffix in _BULK}
    hashes = content_hashes(files - bulk) | content_hashes(bulk, sketch=True)
    facts = [(f.key, f.scene, f.split, f.problem, f.color_space) for f in listed]
    return digest(facts, [{role: (file.name, hashes[file]) for role, file in f.files.items()} for f in listed], more)


class _Stamps:
    def __init__(self, params: Params, paths: Mapping[str, Path], earlier: Earlier) -> None:
        self.params, self.paths, self.earlier = params, paths, earlier
        self.pretrained = {name: self._pretrained(name) for name in params.pretrained}

    def all(self) -> Iterator[tuple[str, Stamp]]:
        params = self.params
        for name, settings in params.renders.items():
            yield f"render/{name}", {"settings": settings.plain(), "code": _code("render")}
        for name in [*params.renders, *params.all_sources]:
            yield f"convert/{name}", self._convert(name)
            allowed = params.conversion(name).max_rejected
            yield f"verify/{name}", {"settings": {"max_rejected": allowed}, "code": _code("verify")}
        yield "mix", {"settings": {"mix": list(params.mix)}, "code": _code("mix")}
        yield from self._models()
        for name in params.own_models:
            yield f"own-mix/{name}", {"settings": {"sources": params.sources_of(name)}}
            yield f"own/{name}", training_stamp(params, name)
        collected = {"models": [*params.models, *params.own_models], "renders": params.benched_renders}
        yield "collect", {"settings": collected, "code": _code("collect")}
        yield from self._benchmarks()
        yield "report", self._report()

    def _or_earlier(self, name: str, field: str, work_out: Callable[[], Any]) -> Any:
        """What is not on this machine stands as it was, so a clone that has pulled everything reruns nothing."""
        try:
            return work_out()
        except NotOnThisMachine:
            if (value := self.earlier(name, field)) is None:
                raise
            return value

    def _convert(self, name: str) -> Stamp:
        settings = self.params.conversion(name)
        source = source_of(settings.kind, name)
        stamp: Stamp = {"settings": settings.model_dump(mode="json", exclude={"max_rejected"})}
        if name in self.params.renders:  # these are not there yet, and DVC follows their files
            return stamp | {"code": _code("convert", *source.reading_code, source.list_frames)}

        def data() -> str:
            return _frames_digest(source, list_frames(source, raw_folder(self.params, name, self.paths)))

        return stamp | {
            "code": _code("convert", *source.reading_code),
            "data": self._or_earlier(f"convert/{name}", "data", data),
        }

    def _pretrained(self, name: str) -> Stamp:
        def describe() -> Stamp:
            return described(Checkpoint.open(self.params.pretrained[name]))

        return self._or_earlier(f"pretrained/{name}", "checkpoint", describe)

    def _model_of(self, name: str) -> ModelSettings:
        base = self.params.base_of(name)
        return (
            model_settings(self.pretrained[base]["model"]) if base in self.pretrained else self.params.variant(base)[0]
        )

    def _inference_of(self, name: str) -> Inference:
        if tuning := self.params.finetunes.get(name):
            return self._inference_of(tuning.base).changed(**tuning.inference)
        return (
            Inference.parse(self.pretrained[name]["inference"], name)
            if name in self.pretrained
            else self.params.inference
        )

    def _models(self) -> Iterator[tuple[str, Stamp]]:
        params, mix = self.params, list(self.params.mix.items())  # their order counts

        def trained(stage: str, model: ModelSettings, training: Training, settings: Stamp, *code: Any) -> Stamp:
            require_trainable(model, training, stage)
            settings = settings | {stage: training.plain(), "latent_stride": architecture_of(model).latent_stride}
            return {"settings": settings, "code": _code(stage, *code)}

        for source in [*(params.mix if params.flows else ()), *(tuning.source for tuning in params.finetunes.values())]:
            require_grey(params.conversion(source).recipe, f"The source {source}")
        for name in params.vaes:
            own = vae_settings(params.model)[0].model_dump(mode="json", exclude_unset=True, exclude={"architecture"})
            yield f"vae/{name}", trained("vae", params.model, params.vae, {"model": own, "mix": mix})
        for name in params.flows:
            model, training = params.variant(name)
            settings = {"model": model.plain(), "mix": mix}
            yield f"flow/{name}", trained("flow", model, training, settings, *architecture_of(model).code)
        for name, checkpoint in self.pretrained.items():
            yield f"pretrained/{name}", {"checkpoint": checkpoint}
        for name, tuning in params.finetunes.items():
            model, settings = self._model_of(name), tuning.model_dump(exclude={"inference"})
            yield (
                f"finetune/{name}",
                trained("finetune", model, params.finetune, settings, *architecture_of(model).code),
            )
        for name in [*params.flows, *params.finetunes]:
            yield f"configure/{name}", {"settings": {"inference": self._inference_of(name).plain()}}

    def _benchmarks(self) -> Iterator[tuple[str, Stamp]]:
        params, identity = self.params, cache(self._identity)
        own = {name: method_stamp(params, name) for name in params.own_models}
        for name in params.benchmarks:
            targets, models = named_targets(params.methods_of(name)), params.models_of(name)
            if clash := targets.keys() & set(models):
                raise FlowIIDError(f"params.yaml: methods repeats the model {some(clash)}, which is scored already.")
            methods = {method: identity(method, target) for method, target in targets.items()}
            stamp = self._benchmark(name)
            yield (
                f"bench/{name}",
                stamp | {"methods": methods | {model: own[model] for model in models if model in own}},
            )
            if name in params.sweeps:
                yield f"sweep/{name}", stamp | {"sweep": params.sweeps[name].plain()}

    def _identity(self, name: str, target: str) -> Stamp:
        """A method that cannot say whether it has changed runs every time."""
        try:
            rows = {row: resolve(request) for row, request in rows_of(name, target).items()}
            facts = {row: (m.identity or uuid.uuid4().hex, m.declaration.description()) for row, m in rows.items()}
            return {"target": target, "identity": digest(facts)}
        except NotOnThisMachine as error:
            for benchmark in self.params.benchmarks:
                earlier = (self.earlier(f"bench/{benchmark}", "methods") or {}).get(name, {})
                if earlier.get("target") == target:
                    return earlier
            raise FlowIIDError(f"params.yaml: {name}: {error}") from error

    def _benchmark(self, name: str) -> Stamp:
        params, benchmark = self.params, self.params.benchmarks[name]
        protocol = load_protocol(benchmark.protocol, Path())
        source = source_of(protocol.source or params.kind_of(name), benchmark.data)
        architectures = [architecture_of(self._model_of(model)) for model in params.models]
        networks = [root for architecture in architectures for root in architecture.code]
        datasets = [dataset for dataset in (benchmark.data, benchmark.extra) if dataset]

        def data() -> str:
            """An incomplete test set should not come to light after days of training."""
            folders = [raw_folder(params, dataset, self.paths) for dataset in datasets if dataset not in params.renders]
            if len(folders) < len(datasets):
                return digest([_frames_digest(source, list_frames(source, folder)) for folder in folders])
            listed = list_samples(protocol, folders[0], source, next(iter(folders[1:]), None), benchmark.subset)
            return _frames_digest(source, listed.views, listed.missing)

        earlier = self.earlier(f"bench/{name}", "computed") or ()
        listing = source.list_frames if set(datasets) & params.renders.keys() else None
        return {
            "settings": benchmark.plain() | {"protocol": protocol.model_dump(mode="json", exclude_defaults=True)},
            "traits": [source.name, source.test_only, *(architecture.traits() for architecture in architectures)],
            "code": {
                "stage": _code("bench", "flowiid.pipelines.stages:sweep", listing, *networks),
                "scoring": scoring_code(protocol, source),
            },
            "data": self._or_earlier(f"bench/{name}", "data", data),
            # Scores that were made with a metric stand where it cannot be computed.
            "computed": sorted({*protocol.without(protocol.absent_metrics()).metrics, *earlier} & {*protocol.metrics}),
        }

    def _report(self) -> Stamp:
        files = [*sorted((PACKAGE / "reports" / "templates").iterdir()), TEMPLATE / "benchmarks" / "published.yaml"]
        results = [folder.as_posix() for folder in self.params.result_folders]
        return {
            "settings": {"results": results, "models": self.params.models},
            "code": _code("report") | {path.name: digest(path.read_text("utf-8"))[:8] for path in files},
        }


def described(checkpoint: Checkpoint) -> Stamp:
    info = checkpoint.info
    return {"hash": checkpoint.digest(), "model": info.model.plain(), "inference": info.inference.plain()}
