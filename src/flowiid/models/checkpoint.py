"""A checkpoint is a folder of `model.safetensors` and `config.json`. Describing one needs no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from flowiid.common.errors import FlowIIDError
from flowiid.common.files import digest, file_digest, write_json
from flowiid.models.config import CheckpointInfo

if TYPE_CHECKING:
    from torch import Tensor, nn

    from flowiid.models.network import FlowIID

WEIGHTS, CONFIG = "model.safetensors", "config.json"
GRAPH = "model.onnx"  # only in a compact checkpoint
BUILT_IN = {"flowiid-lite": Path(__file__).parent / "flowiid-lite"}


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    info: CheckpointInfo

    @classmethod
    def open(cls, model: str | Path, kind: str | None = "flow") -> Self:
        """Open a built-in model by name, or a checkpoint by its folder or one of its files."""
        folder = BUILT_IN.get(str(model), Path(model))
        if folder.name in (WEIGHTS, CONFIG):
            folder = folder.parent
        for name in (CONFIG, WEIGHTS):
            if not (folder / name).is_file():
                raise FlowIIDError(
                    f"{folder / name} is missing. A model is a checkpoint's folder, or {', '.join(BUILT_IN)}."
                )
        info = CheckpointInfo.load(folder / CONFIG)
        if kind not in (None, info.kind):
            raise FlowIIDError(f"{folder} is a {info.kind} checkpoint, and a {kind} checkpoint is needed here.")
        return cls(folder, info)

    def files(self) -> list[Path]:
        return [path for name in (WEIGHTS, CONFIG, GRAPH) if (path := self.folder / name).exists()]

    def digest(self) -> str:
        return digest([file_digest(path) for path in self.files()])

    def load_into(self, module: "nn.Module", prefix: str = "") -> None:
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        try:
            tensors = load_file(self.folder / WEIGHTS)
        except SafetensorError as error:
            raise FlowIIDError(f"{self.folder / WEIGHTS} is damaged. Replace it with a whole copy.") from error
        own = {
            name.removeprefix(prefix): tensor.float() if tensor.is_floating_point() else tensor
            for name, tensor in tensors.items()
            if name.startswith(prefix)
        }
        try:
            module.load_state_dict(own, assign=next(module.parameters()).is_meta)
        except RuntimeError as error:
            raise FlowIIDError(f"{self.folder / WEIGHTS} does not fit the network's sizes.") from error

    def network(self) -> "FlowIID":
        import torch

        from flowiid.models.network import FlowIID

        with torch.device("meta"):  # skips the random initialisation
            network = FlowIID(self.info.model)
        self.load_into(network)
        return network.eval()


def write_checkpoint(folder: Path, tensors: "dict[str, Tensor]", info: CheckpointInfo) -> None:
    from safetensors.torch import save

    (folder / WEIGHTS).write_bytes(save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}))
    write_json(folder / CONFIG, info.plain())
