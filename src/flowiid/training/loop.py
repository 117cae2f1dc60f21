"""The one training loop: on a CPU, a GPU or many machines, and resumable from any step."""

import copy
import math
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from flowiid.common.errors import FlowIIDError
from flowiid.common.files import atomic, digest
from flowiid.common.parallel import core_count
from flowiid.common.progress import progress, say
from flowiid.common.tracking import TrainingLog
from flowiid.data.data_settings import Augmentation
from flowiid.data.loader import Batch, Loader, Portion
from flowiid.imaging.color import encode_srgb
from flowiid.imaging.io import file_bytes
from flowiid.training.optimizers import learning_rate, make_optimizers, update_average
from flowiid.training.task import Task, Tensors
from flowiid.training.training_settings import Training

_VALIDATION_SAMPLES = 96
_CURVE_POINTS = 200


@dataclass
class Outcome:
    curve: list[dict[str, float]] = field(default_factory=list)
    best_error: float = math.inf
    best_weights: dict[str, Tensor] = field(default_factory=dict)


def make_accelerator() -> Accelerator:
    # The discriminator rests through the VAE's first phase.
    unused = DistributedDataParallelKwargs(find_unused_parameters=True)
    return Accelerator(cpu=not torch.cuda.is_available(), mixed_precision="no", kwargs_handlers=[unused])


def compute_type(settings: Training, device: torch.device) -> torch.dtype:
    """`auto` means bfloat16 where the hardware has it; emulated, it is slower than float32."""
    if settings.precision != "auto":
        return torch.bfloat16 if settings.precision == "bfloat16" else torch.float32
    native = torch.cuda.is_bf16_supported(False) if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def _floats(module: nn.Module) -> list[Tensor]:
    return [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]


class Trainer:
    def __init__(
        self, task: Task, settings: Training, steps: int, accelerator: Accelerator, state_file: Path, log: TrainingLog
    ) -> None:
        self.settings, self.steps, self.accelerator, self.state_file, self.log = (
            settings,
            steps,
            accelerator,
            state_file,
            log,
        )
        self.device: torch.device = accelerator.device
        self.dtype = compute_type(settings, self.device)
        self.task = task.to(self.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.average = copy.deepcopy(task.model).eval().requires_grad_(False)
        self.optimizers = make_optimizers(task, settings, task.betas, self.dtype)
        self.step, self.outcome = 0, Outcome()
        if state_file.exists():
            self._restore()
        if settings.compile is True or (settings.compile == "auto" and self.device.type == "cuda"):
            task.compile()
        self.parallel = accelerator.prepare_model(task)

    def run(self, label: str, training: Sequence[Portion], validation: Sequence[Portion]) -> Outcome:
        settings, main = self.settings, self.accelerator.is_main_process
        batches, held_out = self._batches(training), self._validation_batches(validation)
        averaged, current = _floats(self.average), _floats(self.task.model)
        save_every = float(os.environ.get("FLOWIID_SAVE_SECONDS", "60"))
        started = saved = time.monotonic()
        first = self.step
        with progress(label, self.steps, self.step) as advance:
            while self.step < self.steps:
                terms = self._optimise(batches)
                update_average(averaged, current, settings.ema, self.step)
                self.step += 1
                if not main:
                    continue
                if validating := self._is_due(settings.validations):
                    terms |= self._validate(held_out)
                if validating or self._is_due(_CURVE_POINTS):
                    self.outcome.curve.append({"step": self.step, **terms})
                    self.log.metrics(self.step, terms)
                if time.monotonic() - saved >= save_every or self.step == self.steps:
                    self._save()
                    saved = time.monotonic()
                rate = (self.step - first) * settings.batch_size / (time.monotonic() - started)
                advance(note=f"loss {terms['loss']:.4f}  {rate:.3g} samples/s")
        return self.outcome

    def _is_due(self, times: int) -> bool:
        return self.step * times // self.steps > (self.step - 1) * times // self.steps

    def _tensors(self, batch: Batch | dict[str, Tensor]) -> Tensors:
        layers = (torch.as_tensor(batch[name]).to(self.device, non_blocking=True) for name in Tensors._fields)
        return Tensors(*(layer.permute(0, 3, 1, 2).float().contiguous() for layer in layers))

    def _batches(self, portions: Sequence[Portion]) -> Iterator[Tensors]:
        settings, ranks = self.settings, self.accelerator.num_processes
        size, rest = divmod(settings.batch_size, ranks * settings.accumulate)
        if rest:
            raise FlowIIDError(
                f"batch_size {settings.batch_size} must be a multiple of accumulate × {ranks} processes."
            )
        loader = Loader(portions, settings.augment, size, settings.seed, self.accelerator.process_index, ranks)
        numbers = range(self.step * settings.accumulate, self.steps * settings.accumulate)
        on_gpu = self.device.type == "cuda"  # on a CPU, training itself needs every core
        workers = min(8, core_count() // torch.cuda.device_count()) if on_gpu else 0
        dataset = cast(Dataset[Batch], loader)
        return map(self._tensors, DataLoader(dataset, None, sampler=numbers, num_workers=workers, pin_memory=on_gpu))

    def _validation_batches(self, portions: Sequence[Portion]) -> list[Tensors]:
        if not portions:
            return []
        plain = Augmentation(crop=self.settings.augment.crop, flip=False)
        count = min(_VALIDATION_SAMPLES, sum(len(portion.rows) for portion in portions))
        loader = Loader(portions, plain, min(count, 8))
        return [self._tensors(loader[number]) for number in range(count // loader.batch_size)]

    def _optimise(self, batches: Iterator[Tensors]) -> dict[str, float]:
        settings, accelerator = self.settings, self.accelerator
        # Randomness follows from the step, so a resumed run draws what an uninterrupted one would.
        torch.manual_seed(int(digest(settings.seed, self.step, accelerator.process_index), 16))
        totals: dict[str, Tensor] = {}
        for remaining in reversed(range(settings.accumulate)):
            batch = next(batches)
            with accelerator.no_sync(self.parallel) if remaining else torch.enable_grad():
                with torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16):
                    terms = self.parallel(batch, self.task.phase(self.step, self.steps))
                (terms["loss"] / settings.accumulate).backward()
            totals = {name: totals.get(name, 0) + term.detach().float() for name, term in terms.items()}
        # Gradients are already shared here, so every process comes to the same verdict.
        norm = nn.utils.clip_grad_norm_(self.task.parameters(), self.task.max_gradient_norm, foreach=True)
        if not norm.isfinite():
            kept = (
                f"The last good state is kept in {self.state_file}."
                if self.state_file.exists()
                else "Nothing was saved yet."
            )
            raise FlowIIDError(
                f"The loss is not finite at step {self.step + 1}. Lower learning_rate, or use float32. {kept}"
            )
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = learning_rate(settings, self.step, self.steps)
            optimizer.step()
            optimizer.zero_grad()
        return {name: total.item() / settings.accumulate for name, total in totals.items()}

    @torch.no_grad()
    def _validate(self, batches: list[Tensors]) -> dict[str, float]:
        """Keep the averaged weights if they are the best so far. Without validation data, the latest are."""
        results = [self.task.validate(self.average, batch) for batch in batches]
        error = torch.stack([error for error, _ in results]).mean().item() if results else 0.0
        if not math.isfinite(error):
            raise FlowIIDError(f"The validation error is not finite at step {self.step}. Lower learning_rate.")
        if error <= self.outcome.best_error and self.task.may_keep(self.step - 1, self.steps):
            self.outcome.best_error = error
            self.outcome.best_weights = {
                name: tensor.to("cpu", copy=True) for name, tensor in self.average.state_dict().items()
            }
        if not results:
            return {}
        rows = [
            layer.expand(-1, 3, -1, -1)
            for layer in (batches[0].image, results[0][1] * batches[0].mask, batches[0].shading)
        ]
        sheet = torch.cat(list(torch.cat(rows, dim=2)), dim=2).permute(1, 2, 0).contiguous().cpu().numpy()
        self.log.picture(self.step, file_bytes(".png", encode_srgb(sheet)))
        return {"validation": error}

    def _stateful(self) -> list[Any]:
        return [self.task, self.average, *self.optimizers]

    def _save(self) -> None:
        parts = [part.state_dict() for part in self._stateful()]
        with atomic(self.state_file) as scratch, scratch.open("wb") as stream:
            torch.save({"step": self.step, "outcome": vars(self.outcome), "parts": parts}, stream)
            stream.flush()
            os.fsync(stream.fileno())

    def _restore(self) -> None:
        state = torch.load(self.state_file, map_location="cpu", weights_only=True)
        self.step, self.outcome = state["step"], Outcome(**state["outcome"])
        for part, values in zip(self._stateful(), state["parts"], strict=True):
            part.load_state_dict(values)
        say(f"Resuming at step {self.step} of {self.steps}.")
