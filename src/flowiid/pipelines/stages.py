"""The stages of dvc.yaml, each a function of its own name. What they call is imported when they run."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flowiid.common.errors import FlowIIDError
from flowiid.common.files import digest, file_digest, write_atomic, write_json
from flowiid.common.outputs import atomic_folder
from flowiid.pipelines import layout
from flowiid.pipelines.params import Params
from flowiid.pipelines.raw_paths import raw_folder


def check(params: Params) -> None:
    from flowiid.pipelines.check import check

    check(params)


def render(params: Params, name: str) -> None:
    from flowiid.api.datasets import render

    render(params.renders[name], layout.RENDERS / name)


def convert(params: Params, name: str) -> None:
    from flowiid.api.datasets import convert
    from flowiid.pipelines.splits import source_of

    settings, scheduler = params.conversion(name), os.environ.get("FLOWIID_SCHEDULER")
    source = source_of(settings.kind, name)
    convert(settings, raw_folder(params, name), layout.SHARDS / name, scheduler=scheduler, source=source)


def verify(params: Params, name: str) -> None:
    """Training depends on this stage's hash, so another packing or other test samples retrain nothing."""
    from flowiid.data.verify import verify_shards

    counts, training = verify_shards(layout.SHARDS / name)
    if counts["rejected"] > params.conversion(name).max_rejected * counts.total():
        raise FlowIIDError(
            f"{name}: {counts['rejected']} of {counts.total()} frames are bad, which max_rejected forbids."
        )
    write_atomic(layout.VERIFIED / name, training + "\n")


# A stage cannot depend on a list from the parameters, and a folder also holds the outputs of stages that are switched
# off. So `mix` and `collect` read the folder and write down only what is in use, and the costly stages depend on that.
def mix(params: Params) -> None:
    write_json(layout.MIX, {name: (layout.VERIFIED / name).read_text().strip() for name in params.mix})


def own_mix(params: Params, name: str) -> None:
    hashes = [(source, (layout.VERIFIED / source).read_text().strip()) for source in params.sources_of(name)]
    write_json(layout.MIXES / f"{name}.json", hashes)


def collect(params: Params) -> None:
    from flowiid.common.hashes import folder_digest
    from flowiid.models.checkpoint import Checkpoint

    models = {name: Checkpoint.open((layout.MODELS / name).absolute()).digest() for name in params.models}
    models |= {name: folder_digest(layout.MODELS / name) for name in params.own_models}
    renders = {name: folder_digest(layout.RENDERS / name) for name in params.benched_renders}
    write_json(layout.ROSTER, {"models": models, "renders": renders})


def _shards(weights: Mapping[str, float]) -> dict[str, float]:
    return {(layout.SHARDS / name).as_posix(): weight for name, weight in weights.items()}


def vae(params: Params, name: str) -> None:
    from flowiid.api.train import train_vae

    train_vae(params.model, params.vae, _shards(params.mix), layout.MODELS / name)


def flow(params: Params, name: str) -> None:
    from flowiid.api.train import train_flow

    train_flow(*params.variant(name), _shards(params.mix), layout.VAE, layout.TRAINED / name)


def finetune(params: Params, name: str) -> None:
    from flowiid.api.train import finetune

    tuning = params.finetunes[name]
    finetune(params.finetune, _shards({tuning.source: 1.0}), layout.TRAINED / tuning.base, layout.TRAINED / name)


def own(params: Params, name: str) -> None:
    from flowiid.pipelines.own_models import train

    train(params, name)


def pretrained(params: Params, name: str) -> None:
    from flowiid.models.checkpoint import Checkpoint

    source = Checkpoint.open(params.pretrained[name])
    source.copy(layout.MODELS / name)
    source.copy_weights(layout.TRAINED / name)


def configure(_params: Params, name: str) -> None:
    from flowiid.common.listing import File
    from flowiid.common.settings import read_json
    from flowiid.models.checkpoint import Checkpoint
    from flowiid.models.inference import Inference

    stamp = File.at(layout.STAMPS / "configure" / f"{name}.json")  # `check` has followed a fine-tuned model's bases
    inference = Inference.parse(read_json(stamp)["settings"]["inference"], stamp)
    Checkpoint.open(layout.TRAINED / name).copy(layout.MODELS / name, inference)


def bench(params: Params, name: str) -> None:
    from flowiid.benchmarks.methods.spec import named_targets
    from flowiid.pipelines.own_models import request_for

    def target(model: str) -> Any:
        own = model in params.own_models
        return request_for(params, model) if own else _trained(model, params.benchmarks[name].inference)

    models = {model: target(model) for model in params.models_of(name)}
    _score(params, "bench", name, models | named_targets(params.methods_of(name)))


def sweep(params: Params, name: str) -> None:
    model, changes = params.sweeps[name].model, params.benchmarks[name].inference
    targets = {f"{model}, {n} steps": _trained(model, changes | {"steps": n}) for n in params.sweeps[name].steps}
    _score(params, "sweep", name, targets)


def _trained(model: str, changes: Mapping[str, Any]) -> Any:
    from flowiid.benchmarks.methods.trained import trained_method

    return trained_method(str(layout.MODELS / model), **changes)


def _score(params: Params, stage: str, name: str, targets: Mapping[str, Any]) -> None:
    """DVC deletes a stage's output before it runs, so known scores and predictions wait in .work."""
    from flowiid.api.bench import bench
    from flowiid.benchmarks.protocol import load_protocol
    from flowiid.benchmarks.storage import RUNS, prune_predictions
    from flowiid.pipelines.splits import source_of

    benchmark, scores, predictions = params.benchmarks[name], layout.WORK / "scores", layout.WORK / "predictions"
    protocol = load_protocol(benchmark.protocol, Path())
    bench(
        protocol,
        raw_folder(params, benchmark.data),
        targets,
        scores / stage / name,
        source=source_of(protocol.source or params.kind_of(name), benchmark.data),
        extra=raw_folder(params, benchmark.extra) if benchmark.extra else None,
        subset=benchmark.subset,
        keep_predictions=benchmark.keep_predictions,
        predictions=predictions,
        keep_others=False,
    )
    prune_predictions(predictions, scores.glob("*/*"))
    with atomic_folder(layout.SCORES / stage / name, "results") as folder:
        shutil.copytree(scores / stage / name, folder, ignore=shutil.ignore_patterns(".*", RUNS), dirs_exist_ok=True)


def report(params: Params) -> None:
    from flowiid.api.report import report
    from flowiid.models.checkpoint import CURVE
    from flowiid.reports.board import load_boards
    from flowiid.reports.dvc_files import write_metrics, write_plots

    report(params.result_folders, layout.SITE)
    boards = load_boards(params.result_folders)
    write_metrics(boards, layout.METRICS)
    write_plots(
        boards, {name: layout.MODELS / name / CURVE for name in [*params.flows, *params.finetunes]}, layout.PLOTS
    )


def track(params: Params) -> None:
    from flowiid.reports.board import load_boards
    from flowiid.reports.mlflow_runs import log_results

    log_results(load_boards(params.result_folders), layout.SITE)
    write_atomic(tracking_receipt(), "")


def tracking_receipt() -> Path:
    """Return the file whose existence says that this MLflow has the current report."""
    from flowiid.common.tracking import tracking_folder, tracking_uri

    return tracking_folder() / "logged" / digest(tracking_uri(), file_digest(layout.SITE / "index.html"))
