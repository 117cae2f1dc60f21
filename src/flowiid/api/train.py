"""The three trainings: what each starts from, and what it writes."""

import csv
import math
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import torch
from torch import nn

from flowiid.common.code import code_digest
from flowiid.common.errors import FlowIIDError
from flowiid.common.locks import exclusive
from flowiid.common.outputs import publish, require_apart, require_replaceable
from flowiid.common.places import work_folder
from flowiid.common.tracking import TrainingLog
from flowiid.models.architecture import ModelSettings, architecture_of
from flowiid.models.checkpoint import CURVE, Checkpoint, CheckpointInfo, inference_parameters, write_checkpoint
from flowiid.models.inference import Inference
from flowiid.models.paper import vae_settings
from flowiid.models.paper.network import FlowIID
from flowiid.training.corpus import Corpus, Mix
from flowiid.training.flow_task import FlowTask
from flowiid.training.image_task import ImageTask
from flowiid.training.loop import Outcome, Trainer, make_accelerator
from flowiid.training.task import Task
from flowiid.training.training_settings import FlowTraining, Training, VaeTraining, require_trainable
from flowiid.training.vae_task import VaeTask


def train_vae(model: ModelSettings, settings: VaeTraining, mix: Mix, out: Path) -> None:
    own, stride = vae_settings(model)
    require_trainable(model, settings, "vae")
    torch.manual_seed(settings.seed)
    task, epochs = VaeTask(own, stride, settings), settings.epochs + settings.adversarial_epochs
    info = CheckpointInfo(kind="vae", model=own)
    _train(task, settings, epochs, Corpus.open(mix, []), info, None, out, code_digest(train_vae))


def train_flow(
    model: ModelSettings,
    settings: FlowTraining,
    mix: Mix,
    vae: Path | None,
    out: Path,
    inference: Inference | None = None,
) -> None:
    """Train a whole model. A latent flow starts from its `vae`, and a plain network needs none."""
    architecture = architecture_of(model)
    require_trainable(model, settings, "flow")
    torch.manual_seed(settings.seed)
    network, base = architecture.network(model), None
    info = CheckpointInfo(kind="flow", model=model, parameters=inference_parameters(network))
    if isinstance(network, FlowIID):
        if vae is None:
            raise FlowIIDError(f"A {architecture.name} model starts from a VAE. Give one with --vae.")
        base = Checkpoint.open(vae, "vae")
        base.load_into(network.vae)
        info = base.info.changed(kind="flow", model=model, parameters=info.parameters)
    _train_model(train_flow, network, settings, mix, info.changed(inference=inference or info.inference), base, out)


def finetune(settings: FlowTraining, mix: Mix, model: str | Path, out: Path) -> None:
    base = Checkpoint.open(model)
    require_trainable(base.info.model, settings, "finetune")
    _train_model(finetune, base.network(), settings, mix, base.info.changed(finetuned=True), base, out)


def _train_model(
    job: Callable[..., None],
    network: nn.Module,
    settings: FlowTraining,
    mix: Mix,
    info: CheckpointInfo,
    base: Checkpoint | None,
    out: Path,
) -> None:
    stride = info.architecture.latent_stride
    if isinstance(network, FlowIID) != bool(stride):
        raise FlowIIDError(f"{info.architecture.name} must say a latent_stride if, and only if, it builds on FlowIID.")
    task = (
        FlowTask(network, stride, settings) if isinstance(network, FlowIID) and stride else ImageTask(network, settings)
    )
    corpus, code = Corpus.open(mix, settings.validation_scenes), code_digest(job, *info.architecture.code)
    _train(task, settings, settings.epochs, corpus, info, base, out, code)


def _train(
    task: Task,
    settings: Training,
    epochs: float,
    corpus: Corpus,
    info: CheckpointInfo,
    base: Checkpoint | None,
    out: Path,
    code: str,
) -> None:
    require_replaceable(out, "checkpoint")
    if base:
        require_apart(base.folder, out)
    steps = settings.steps or math.ceil(epochs * corpus.size / settings.batch_size)
    accelerator = make_accelerator()
    main = accelerator.is_main_process
    hashes = {"data": corpus.digest(), "base": base.weights_digest() if base else "none"}
    parameters = {"training": settings.plain(), "model": info.model.plain(), "processes": accelerator.num_processes}
    work = work_folder(out, code, hashes, parameters)
    with ExitStack() as stack:
        if main:
            stack.enter_context(exclusive(out))
        log = stack.enter_context(TrainingLog(out.name, work, parameters, hashes, enabled=main))
        trainer = Trainer(task, settings, steps, accelerator, work / "state.pt", log)
        outcome = trainer.run(f"train {out.name}", corpus.training, corpus.validation)
        if main:
            _write(outcome, corpus.recorded_in(info), work / "checkpoint")
            publish(work / "checkpoint", out, "checkpoint")
            log.tag("checkpoint", Checkpoint.open(out, None).weights_digest())
    if main:
        shutil.rmtree(work)
    accelerator.end_training()


def _write(outcome: Outcome, info: CheckpointInfo, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    write_checkpoint(folder, outcome.best_weights, info)
    with (folder / CURVE).open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(dict.fromkeys(name for point in outcome.curve for name in point)))
        writer.writeheader()
        writer.writerows(outcome.curve)
