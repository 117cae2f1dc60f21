"""A checkpoint is a folder of `model.safetensors` and `config.json`. Describing one needs no torch."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field

from flowiid.common.errors import FlowIIDError, NotOnThisMachine
from flowiid.common.files import digest, write_json
from flowiid.common.hashes import content_hashes
from flowiid.common.listing import File
from flowiid.common.outputs import atomic_folder
from flowiid.common.settings import Settings, Versioned
from flowiid.models.architecture import ARCHITECTURES, AnyModelSettings, Architecture, architecture_of
from flowiid.models.inference import Inference

if TYPE_CHECKING:
    from torch import Tensor, nn

WEIGHTS, CONFIG, CURVE = "model.safetensors", "config.json", "curve.csv"
GRAPH = "model.onnx"  # only in a compact checkpoint
BUILT_IN = {"flowiid-lite": Path(__file__).parent / "flowiid-lite"}


class Provenance(Settings):
    """All that a model has seen, each in the surest form that is known."""

    marks: str = ""  # hashes of its training frames' contents, with spaces between
    scenes: dict[str, list[str]] = Field(default_factory=dict)  # by source: those that have no marks
    datasets: list[str] = Field(default_factory=list)  # those of which not even the scenes are known


class CheckpointInfo(Versioned):
    """A checkpoint's `config.json`."""

    format: int = 2
    kind: Literal["vae", "flow"]  # "flow" stands for every whole model
    model: AnyModelSettings
    inference: Inference = Inference()
    parameters: int = 0  # at inference
    trained_on: list[str] = Field(default_factory=list)
    # By source: every scene that training or its validation saw, back to the VAE.
    training_scenes: dict[str, list[str]] = Field(default_factory=dict)
    finetuned: bool = False
    provenance: Provenance | None = None  # None: only the names above are known

    @property
    def architecture(self) -> Architecture:
        return architecture_of(self.model)

    def changed(self, **changes: object) -> Self:
        """Return a copy to be written, in today's format."""
        return self.model_copy(update={"format": CheckpointInfo.model_fields["format"].default, **changes})


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    info: CheckpointInfo

    @classmethod
    def open(cls, model: str | Path, kind: str | None = "flow") -> Self:
        """Open a built-in model by name, or a checkpoint by its folder or one of its files."""
        folder = BUILT_IN.get(str(model), Path(model).expanduser())
        if folder.name in (WEIGHTS, CONFIG):
            folder = folder.parent
        for name in (CONFIG, WEIGHTS):
            if not (folder / name).is_file():
                raise (FlowIIDError if folder.exists() else NotOnThisMachine)(
                    f"{folder / name} is missing. A model is a checkpoint's folder, or {', '.join(BUILT_IN)}."
                )
        info = CheckpointInfo.load(folder / CONFIG)
        if kind not in (None, info.kind):
            raise FlowIIDError(f"{folder} is a {info.kind} checkpoint, and a {kind} checkpoint is needed here.")
        return cls(folder, info)

    def files(self) -> list[Path]:
        return [path for name in (WEIGHTS, CONFIG, GRAPH) if (path := self.folder / name).exists()]

    def weights_digest(self) -> str:
        """Return the hash that names a model in results and in MLflow. Other inference settings leave it as it is."""
        weights = File.at(self.folder / WEIGHTS)
        return content_hashes([weights])[weights][:16]

    def digest(self) -> str:
        files = [File.at(path) for path in self.files()]
        hashes = content_hashes(files)
        return digest([hashes[file] for file in files])

    def copy(self, out: Path, inference: Inference | None = None) -> None:
        """Write this checkpoint again, perhaps to be applied in another way."""
        with atomic_folder(out, "checkpoint") as folder:
            for path in (*self.files(), *self.folder.glob(CURVE)):
                shutil.copyfile(path, folder / path.name)
            if inference is not None:
                write_json(folder / CONFIG, self.info.changed(inference=inference).plain())

    def copy_weights(self, out: Path) -> None:
        """Write this checkpoint without what it says of how it is applied."""
        self.copy(out, Inference())

    def load_into(self, module: "nn.Module") -> None:
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        try:
            tensors = load_file(self.folder / WEIGHTS)
        except SafetensorError as error:
            raise FlowIIDError(f"{self.folder / WEIGHTS} is damaged. Replace it with a whole copy.") from error
        widened = {name: tensor.float() if tensor.is_floating_point() else tensor for name, tensor in tensors.items()}
        try:
            module.load_state_dict(widened, assign=next(module.parameters()).is_meta)
        except RuntimeError as error:
            raise FlowIIDError(f"{self.folder / WEIGHTS} does not fit the network's sizes.") from error

    def network(self) -> "nn.Module":
        import torch

        architecture = self.info.architecture
        # Ours hold no tensor but their weights, so their random initialisation can be skipped.
        with torch.device("meta" if ARCHITECTURES.is_built_in(architecture.name) else "cpu"):
            network = architecture.network(self.info.model)
        self.load_into(network)
        return network.eval()


def write_checkpoint(folder: Path, tensors: "dict[str, Tensor]", info: CheckpointInfo) -> None:
    from safetensors.torch import save

    (folder / WEIGHTS).write_bytes(save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}))
    write_json(folder / CONFIG, info.changed().plain())


def inference_parameters(network: "nn.Module") -> int:
    """Count all but those of a VAE's encoder, which only training uses."""
    return sum(weight.numel() for name, weight in network.named_parameters() if not name.startswith("vae.encoder."))
