"""The three training jobs: what each starts from, what it reads, and what its checkpoint records."""

import csv
import math
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import torch

from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import exclusive, publish, require_replaceable
from flowiid.data.loader import Portion
from flowiid.data.shards import ShardFolder
from flowiid.models.checkpoint import Checkpoint, write_checkpoint
from flowiid.models.config import CheckpointInfo, Inference, ModelConfig
from flowiid.models.network import FlowIID
from flowiid.pipelines.places import work_folder
from flowiid.pipelines.tracking import TrainingLog
from flowiid.pipelines.training.loop import Trainer, make_accelerator
from flowiid.pipelines.training.settings import FlowTraining, Training, VaeTraining
from flowiid.pipelines.training.tasks import FlowTask, Task, VaeTask

Mix = Mapping[str, float]  # shard folder or URL → weight


@dataclass(frozen=True)
class _Data:
    training: list[Portion]
    validation: list[Portion]

    @classmethod
    def open(cls, mix: Mix, validation_scenes: list[str]) -> "_Data":
        """Test samples are never read."""
        training, validation, unknown = [], [], set(validation_scenes)
        for location, weight in mix.items():
            folder = ShardFolder(location)
            rows = folder.rows("train")
            unknown -= {row["scene"] for row in rows}
            training.append(Portion(folder, [row for row in rows if row["scene"] not in validation_scenes], weight))
            if held := folder.rows("val") + [row for row in rows if row["scene"] in validation_scenes]:
                validation.append(Portion(folder, held, weight))
        if unknown:
            raise FlowIIDError(f"validation_scenes names {some(sorted(unknown))}, which is not a training scene.")
        return cls(training, validation)

    def recorded_in(self, info: CheckpointInfo) -> CheckpointInfo:
        scenes = {source: set(names) for source, names in info.training_scenes.items()}
        for portion in self.training + self.validation:
            scenes.setdefault(portion.folder.index.source, set()).update(row["scene"] for row in portion.rows)
        names = [*info.trained_on, *(portion.folder.location.rpartition("/")[2] for portion in self.training)]
        seen = {source: sorted(names) for source, names in scenes.items()}
        return info.model_copy(update={"training_scenes": seen, "trained_on": list(dict.fromkeys(names))})


def train_vae(config: ModelConfig, settings: VaeTraining, mix: Mix, out: Path) -> None:
    torch.manual_seed(settings.seed)
    # Only what shapes a VAE is kept, so that flows of any other design can share it.
    config = ModelConfig(
        **config.model_dump(include={"latent_channels", "vae_widths", "discriminator_width", "guided"})
    )
    info = CheckpointInfo(kind="vae", model=config)
    _train(
        VaeTask(config, settings),
        settings,
        settings.epochs + settings.adversarial_epochs,
        _Data.open(mix, []),
        info,
        None,
        out,
    )


def train_flow(
    config: ModelConfig, inference: Inference, settings: FlowTraining, mix: Mix, vae: Path, out: Path
) -> None:
    base = Checkpoint.open(vae, "vae")
    torch.manual_seed(settings.seed)
    network = FlowIID(config)
    base.load_into(network.vae)
    update = {"kind": "flow", "model": config, "inference": inference, "parameters": network.inference_parameters()}
    _train_flow(network, settings, mix, base.info.model_copy(update=update), base, out)


def finetune(settings: FlowTraining, mix: Mix, model: str | Path, out: Path, **inference: object) -> None:
    base = Checkpoint.open(model)
    _train_flow(
        base.network(),
        settings,
        mix,
        base.info.with_inference(**inference).model_copy(update={"finetuned": True}),
        base,
        out,
    )


def _train_flow(
    network: FlowIID, settings: FlowTraining, mix: Mix, info: CheckpointInfo, base: Checkpoint, out: Path
) -> None:
    if info.model.guided and not settings.image_weight:
        raise FlowIIDError("A guided model learns its decoder through the image loss. Set image_weight above 0.")
    data = _Data.open(mix, settings.validation_scenes)
    _train(FlowTask(network, settings), settings, settings.epochs, data, info, base, out)


def _train(
    task: Task, settings: Training, epochs: float, data: _Data, info: CheckpointInfo, base: Checkpoint | None, out: Path
) -> None:
    info.model.require_side(settings.augment.crop, "augment.crop")
    require_replaceable(out, "checkpoint")
    steps = settings.steps or math.ceil(
        epochs * sum(len(portion.rows) for portion in data.training) / settings.batch_size
    )
    accelerator = make_accelerator()
    main = accelerator.is_main_process
    hashes = {
        "data": ",".join(f"{portion.folder.digest()}×{portion.weight:g}" for portion in data.training),
        "base": base.digest() if base else "none",
    }
    parameters = {
        "training": settings.plain(),
        "model": info.model.plain(),
        "inference": info.inference.plain(),
        "processes": accelerator.num_processes,
    }
    work = work_folder(out, [__name__], hashes, parameters)
    with ExitStack() as stack:
        if main:
            stack.enter_context(exclusive(out))
        log = stack.enter_context(TrainingLog(out.name, work, parameters, hashes, enabled=main))
        outcome = Trainer(task, settings, steps, accelerator, work / "state.pt", log).run(
            f"train {out.name}", data.training, data.validation
        )
        if main:
            (finished := work / "checkpoint").mkdir(exist_ok=True)
            write_checkpoint(finished, outcome.best_weights, data.recorded_in(info))
            with (finished / "curve.csv").open("w", newline="") as stream:
                writer = csv.DictWriter(stream, list(dict.fromkeys(name for point in outcome.curve for name in point)))
                writer.writeheader()
                writer.writerows(outcome.curve)
            publish(finished, out, "checkpoint")
            log.tag("checkpoint", Checkpoint.open(out, None).digest())
    if main:
        shutil.rmtree(work)
    accelerator.end_training()
